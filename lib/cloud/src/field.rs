//! The numeric types of a point's fields.

use std::io::{self, Write};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scalar {
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
    F32,
    F64,
}

/// Runs `$body` with `$T` as the Rust type of a scalar.
macro_rules! typed {
    ($scalar:expr, $T:ident => $body:expr) => {
        typed!($scalar, $T, $body, I8 i8 U8 u8 I16 i16 U16 u16 I32 i32 U32 u32 I64 i64 U64 u64 F32 f32 F64 f64)
    };
    ($scalar:expr, $T:ident, $body:expr, $($variant:ident $type:ident)*) => {
        match $scalar {
            $(Scalar::$variant => {
                type $T = $type;
                $body
            })*
        }
    };
}

/// Values are stored little-endian, and each function takes the bytes that start with one.
#[allow(clippy::unnecessary_cast, reason = "one arm of each match is f64 already")]
impl Scalar {
    pub(crate) const ALL: [Self; 10] =
        [Self::I8, Self::U8, Self::I16, Self::U16, Self::I32, Self::U32, Self::I64, Self::U64, Self::F32, Self::F64];

    #[inline]
    pub fn size(self) -> usize {
        typed!(self, T => size_of::<T>())
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    #[inline]
    pub fn read(self, bytes: &[u8]) -> f64 {
        typed!(self, T => T::from_le_bytes(leading(bytes)) as f64)
    }

    pub fn write(self, value: f64, bytes: &mut [u8]) {
        typed!(self, T => bytes[..size_of::<T>()].copy_from_slice(&(value as T).to_le_bytes()));
    }

    /// Prints the shortest text that reads back as the same value.
    pub(crate) fn print(self, bytes: &[u8], out: &mut impl Write) -> io::Result<()> {
        typed!(self, T => write!(out, "{}", T::from_le_bytes(leading(bytes))))
    }

    /// Stores the number in `text`. `None` if it is none, or doesn't fit the type.
    #[inline]
    pub(crate) fn parse(self, text: &[u8], bytes: &mut [u8]) -> Option<()> {
        match self {
            Self::F32 => bytes[..4].copy_from_slice(&fast_float2::parse::<f32, _>(text).ok()?.to_le_bytes()),
            Self::I64 => bytes[..8].copy_from_slice(&str::from_utf8(text).ok()?.parse::<i64>().ok()?.to_le_bytes()),
            Self::U64 => bytes[..8].copy_from_slice(&str::from_utf8(text).ok()?.parse::<u64>().ok()?.to_le_bytes()),
            // Through f64, since numpy's savetxt prints whole numbers as 2.55e+02.
            _ => {
                let value = fast_float2::parse(text).ok()?;
                self.write(value, bytes);
                (self == Self::F64 || self.read(bytes) == value).then_some(())?;
            }
        }
        Some(())
    }
}

#[inline]
fn leading<const N: usize>(bytes: &[u8]) -> [u8; N] {
    *bytes.first_chunk().expect("a row holds all of its fields")
}

/// A value that each point has besides its position.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    pub name: String,
    pub scalar: Scalar,
}
