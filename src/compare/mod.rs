//! What a change of policy does.
