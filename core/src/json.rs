//! Writes the JSON of the hot paths. Known keys and names need no escaping, which is most of what
//! a general serialiser spends its time on; users' text still goes through serde_json.

use serde::Serialize;

/// A value that can append itself as JSON.
pub trait ToJson {
    fn write(&self, out: &mut Vec<u8>);

    fn to_value(&self) -> serde_json::Value {
        let mut out = Vec::new();
        self.write(&mut out);
        serde_json::from_slice(&out).expect("ToJson writes JSON")
    }
}

/// An object being written. It stays open until [`Object::close`].
pub struct Object<'a> {
    out: &'a mut Vec<u8>,
    separator: u8,
}

impl<'a> Object<'a> {
    #[inline(always)]
    pub fn new(out: &'a mut Vec<u8>) -> Self {
        Self { out, separator: b'{' }
    }

    #[inline(always)]
    pub fn field(&mut self, key: &str, value: impl ToJson) -> &mut Self {
        self.out.extend_from_slice(&[std::mem::replace(&mut self.separator, b','), b'"']);
        self.out.extend_from_slice(key.as_bytes());
        self.out.extend_from_slice(b"\":");
        value.write(self.out);
        self
    }

    /// Leaves the key out when there is no value.
    #[inline(always)]
    pub fn some(&mut self, key: &str, value: Option<impl ToJson>) -> &mut Self {
        if let Some(value) = value { self.field(key, value) } else { self }
    }

    #[inline(always)]
    pub fn close(&mut self) {
        if self.separator == b'{' {
            self.out.push(b'{');
        }
        self.out.push(b'}');
    }
}

/// An object whose fields a closure writes.
pub struct Fields<F: Fn(&mut Object)>(pub F);

impl<F: Fn(&mut Object)> ToJson for Fields<F> {
    #[inline(always)]
    fn write(&self, out: &mut Vec<u8>) {
        let mut object = Object::new(out);
        self.0(&mut object);
        object.close();
    }
}

/// An array of whatever an iterator yields.
pub struct List<I>(pub I);

impl<I: Iterator<Item: ToJson> + Clone> ToJson for List<I> {
    #[inline]
    fn write(&self, out: &mut Vec<u8>) {
        out.push(b'[');
        for (index, item) in self.0.clone().enumerate() {
            if index > 0 {
                out.push(b',');
            }
            item.write(out);
        }
        out.push(b']');
    }
}

/// Text of our own that holds nothing to escape.
pub struct Plain<'a>(pub &'a str);

impl ToJson for Plain<'_> {
    #[inline(always)]
    fn write(&self, out: &mut Vec<u8>) {
        out.push(b'"');
        out.extend_from_slice(self.0.as_bytes());
        out.push(b'"');
    }
}

/// Anything else, through serde_json.
pub struct Serde<T>(pub T);

impl<T: Serialize> ToJson for Serde<T> {
    fn write(&self, out: &mut Vec<u8>) {
        serde_json::to_writer(out, &self.0).expect("our types serialise, and memory takes any write");
    }
}

impl<T: ToJson + ?Sized> ToJson for &T {
    #[inline(always)]
    fn write(&self, out: &mut Vec<u8>) {
        (**self).write(out);
    }
}

impl<T: ToJson> ToJson for Option<T> {
    #[inline(always)]
    fn write(&self, out: &mut Vec<u8>) {
        match self {
            Some(value) => value.write(out),
            None => out.extend_from_slice(b"null"),
        }
    }
}

macro_rules! through_serde {
    ($($type:ty),*) => {$(
        impl ToJson for $type {
            #[inline]
            fn write(&self, out: &mut Vec<u8>) {
                Serde(self).write(out);
            }
        }
    )*};
}

through_serde!(bool, u8, u32, u64, f64, str, String);
