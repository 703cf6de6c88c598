//! Finds the lists in a JSON document of which only the start has been read.

use serde::de::{DeserializeOwned, IgnoredAny};

/// How far inside other objects and lists a list of records may lie.
const DEPTH_MAX: u32 = 4;
/// What lies under these keys illustrates records, or is inside one.
const NEVER_RECORDS: [&str; 4] = ["examples", "example", "properties", "payload"];

/// How a file's records are laid out.
#[derive(Clone)]
pub(crate) enum RecordLayout {
    /// One on each line.
    Lines,
    /// One after another, over any number of lines.
    Sequence,
    List(ListOpening),
}

/// Where a JSON array begins.
#[derive(Clone)]
pub(crate) struct ListOpening {
    /// The offset just after its bracket.
    pub start: usize,
    /// Its key, if it is a member of an object.
    pub key: Option<String>,
}

/// The value that starts at this offset, and where it ends.
pub(super) fn value_at<T: DeserializeOwned>(text: &[u8], at: usize) -> Option<(T, usize)> {
    let mut values = serde_json::Deserializer::from_slice(text.get(at..)?).into_iter();
    Some((values.next()?.ok()?, at + values.byte_offset()))
}

/// The offset just after `mark`, if that is what comes next.
pub(super) fn after(text: &[u8], at: usize, mark: u8) -> Option<usize> {
    let rest = text.get(at..)?.trim_ascii_start().strip_prefix(&[mark])?;
    Some(text.len() - rest.len())
}

/// The first answer that `judge` gives for a list, trying outer lists before those inside them.
pub(super) fn find_list<T>(head: &[u8], judge: &impl Fn(&ListOpening) -> Option<T>) -> Option<T> {
    search(head, 0, None, 0, judge)
}

fn search<T>(
    head: &[u8],
    at: usize,
    key: Option<String>,
    depth: u32,
    judge: &impl Fn(&ListOpening) -> Option<T>,
) -> Option<T> {
    if depth > DEPTH_MAX {
        return None;
    }
    if let Some(start) = after(head, at, b'[') {
        // Only a list with no key can be a list of pages.
        let may_hold_pages = key.is_none();
        return judge(&ListOpening { start, key })
            .or_else(|| may_hold_pages.then(|| search(head, start, None, depth + 1, judge))?);
    }
    let mut member = after(head, at, b'{')?;
    loop {
        let (key, end) = value_at::<String>(head, member)?;
        let value = after(head, end, b':')?;
        if !NEVER_RECORDS.contains(&&*key)
            && let Some(found) = search(head, value, Some(key), depth + 1, judge)
        {
            return Some(found);
        }
        member = after(head, value_at::<IgnoredAny>(head, value)?.1, b',')?;
    }
}
