//! Real logs of evaluation tools.
