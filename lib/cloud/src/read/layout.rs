//! Where things are in a packed little-endian row. Every format's rows go through this into a crop.

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use glam::{DVec3, Vec3};

use crate::cloud::Rows;
use crate::{Cloud, Crop, Cropper, Field, Meta, Scalar};

const AXES: [&str; 3] = ["x", "y", "z"];

pub(crate) struct Layout {
    axes: [(usize, Scalar); 3],
    fields: Vec<Field>,
    spans: Vec<Range<usize>>,
    stride: usize,
}

impl Layout {
    /// Each column is a name, an offset and a type.
    pub fn new(columns: impl IntoIterator<Item = (String, usize, Scalar)>, stride: usize) -> Result<Self> {
        let (mut axes, mut fields, mut spans) = ([None; 3], Vec::<Field>::new(), Vec::<Range<usize>>::new());
        for (name, offset, scalar) in columns {
            let end = offset + scalar.size();
            ensure!(end <= stride, "its field {name} ends at byte {end} of a point that has {stride}");
            if let Some(axis) = AXES.iter().position(|axis| name.eq_ignore_ascii_case(axis)) {
                ensure!(axes[axis].replace((offset, scalar)).is_none(), "its vertices have {name} twice");
                continue;
            }
            // It will be a word of a PLY header.
            let name = name.replace(|c: char| !c.is_ascii_graphic(), "_");
            ensure!(
                !name.is_empty() && fields.iter().all(|field| field.name != name),
                "a field's name, {name:?}, is blank or repeated"
            );
            fields.push(Field { name, scalar });
            match spans.last_mut().filter(|span| span.end == offset) {
                Some(span) => span.end = end,
                None => spans.push(offset..end),
            }
        }
        let axis = |index: usize| axes[index].with_context(|| format!("its vertices have no {}", AXES[index]));
        Ok(Self { axes: [axis(0)?, axis(1)?, axis(2)?], fields, spans, stride })
    }

    /// The same by PCL's conventions, which ROS shares: `_` is padding, and `rgb` packs a colour into four bytes.
    pub fn of_pcl(columns: impl IntoIterator<Item = (String, usize, Scalar)>, stride: usize) -> Result<Self> {
        let unpacked = |(name, offset, scalar): (String, usize, Scalar)| {
            let bytes = [("red", 2), ("green", 1), ("blue", 0), ("alpha", 3)]
                .map(|(name, at)| (name.into(), offset + at, Scalar::U8));
            match (name.to_ascii_lowercase().as_str(), scalar.size()) {
                ("rgb", 4) => bytes[..3].to_vec(),
                ("rgba", 4) => bytes.to_vec(),
                ("_", _) => Vec::new(),
                _ => vec![(name, offset, scalar)],
            }
        };
        Self::new(columns.into_iter().flat_map(unpacked), stride)
    }

    pub fn start(&self, crop: &Crop, meta: Meta) -> Cropper {
        let double = self.axes.iter().any(|(_, scalar)| scalar.size() > 2 && *scalar != Scalar::F32);
        crop.start(&Cloud { meta, double, fields: self.fields.clone(), ..Cloud::default() })
    }

    pub fn push(&self, bytes: &[u8], cropper: &mut Cropper) {
        let (stride, count) = (self.stride, bytes.len() / self.stride);
        let rows = Rows { bytes, stride, spans: self.spans.clone() };
        if self.axes == [0, 4, 8].map(|offset| (offset, Scalar::F32)) {
            // What nearly every camera writes, without a choice of type for each value.
            cropper.push_lazily(&rows, count, |index| {
                let floats: &[[u8; 4]] = bytes[index * stride..][..12].as_chunks().0;
                Vec3::from([0, 1, 2].map(|axis| f32::from_le_bytes(floats[axis]))).as_dvec3()
            });
        } else {
            cropper.push_lazily(&rows, count, |index| self.position(&bytes[index * stride..]));
        }
    }

    pub fn position(&self, row: &[u8]) -> DVec3 {
        DVec3::from(self.axes.map(|(offset, scalar)| scalar.read(&row[offset..])))
    }
}
