//! The three messages of `sensor_msgs` that hold a cloud. Fields are in the order of their definitions.

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Deserialize;

use crate::read::depth::{Unprojection, whole_depth};
use crate::read::{Choose, Intrinsics, Layout, ReadFlags};
use crate::{Axes, Cloud, Meta, Scalar, Tally};

const VALUE_LIMIT: usize = 2048;
/// By PointField's `datatype`, from 1.
const DATATYPES: [Scalar; 8] =
    [Scalar::I8, Scalar::U8, Scalar::I16, Scalar::U16, Scalar::I32, Scalar::U32, Scalar::F32, Scalar::F64];

#[derive(Deserialize)]
struct Header {
    seconds: i32,
    nanoseconds: u32,
    frame_id: String,
}

#[derive(Deserialize)]
struct PointField {
    name: String,
    offset: u32,
    datatype: u8,
    count: u32,
}

#[derive(Deserialize)]
pub(super) struct PointCloud2<'a> {
    header: Header,
    height: u32,
    width: u32,
    fields: Vec<PointField>,
    is_bigendian: bool,
    point_step: u32,
    row_step: u32,
    data: &'a [u8],
}

#[derive(Deserialize)]
pub(super) struct Image<'a> {
    header: Header,
    height: u32,
    width: u32,
    encoding: String,
    is_bigendian: u8,
    step: u32,
    data: &'a [u8],
}

#[derive(Deserialize)]
pub(super) struct CameraInfo {
    header: Header,
    height: u32,
    width: u32,
    distortion_model: String,
    d: Vec<f64>,
    k: [f64; 9],
    _r: [f64; 9],
    p: [f64; 12],
}

pub(super) fn decode<'a, T: Deserialize<'a>>(message: &'a [u8]) -> Result<T> {
    let decoded = match message {
        [0, 0, _, _, body @ ..] => cdr_encoding::from_bytes::<T, byteorder::BigEndian>(body),
        [0, 1, _, _, body @ ..] => cdr_encoding::from_bytes::<T, byteorder::LittleEndian>(body),
        _ => bail!("a message is not plain CDR, as ROS 2 writes it"),
    };
    Ok(decoded.map_err(|error| anyhow!("a message is cut or damaged ({error})"))?.0)
}

impl Header {
    fn meta(&self, unit: f64) -> Meta {
        let notes =
            vec![format!("stamp {}.{:09}", self.seconds, self.nanoseconds), format!("frame_id {}", self.frame_id)];
        // By REP 103, a camera's other frames are x forward.
        let axes = if self.frame_id.contains("optical") { Axes::Optical } else { Axes::Ros };
        Meta { unit: Some(unit), axes: Some(axes), notes, ..Meta::default() }
    }
}

/// The `used` bytes of each of `height` rows, which start `step` apart.
fn rows(data: &[u8], height: u32, step: u32, used: u64) -> Result<impl Iterator<Item = &[u8]>> {
    // Many drivers leave the step of a single row unset.
    let step = if height == 1 { data.len() as u64 } else { step.into() };
    ensure!(
        used <= step && u64::from(height) * step == data.len() as u64,
        "a message has {} bytes of data, but promises {height} rows of {used}, {step} apart",
        data.len()
    );
    Ok(data.chunks_exact(step.max(1) as usize).map(move |row| &row[..used as usize]))
}

impl PointCloud2<'_> {
    pub fn crop(&self, choose: Choose) -> Result<(Cloud, Tally)> {
        let mut columns = Vec::new();
        for PointField { name, offset, datatype, count } in &self.fields {
            let scalar = usize::from(*datatype).checked_sub(1).and_then(|index| DATATYPES.get(index).copied());
            let scalar = scalar.with_context(|| format!("the field {name} has the unknown datatype {datatype}"))?;
            let count = (*count as usize).max(1);
            ensure!(columns.len() + count <= VALUE_LIMIT, "a point has over {VALUE_LIMIT} values");
            let numbered = |at| if count == 1 || name == "_" { name.clone() } else { format!("{name}_{at}") };
            columns.extend((0..count).map(|at| (numbered(at), *offset as usize + at * scalar.size(), scalar)));
        }
        let (stride, meta) = (self.point_step as usize, self.header.meta(1.0));
        let layout = Layout::of_pcl(columns.clone(), stride)?;
        let mut cropper = layout.start(&choose(&meta)?, meta);
        for row in rows(self.data, self.height, self.row_step, u64::from(self.width) * stride as u64)? {
            let mut row = std::borrow::Cow::from(row);
            for (_, offset, scalar) in columns.iter().filter(|column| self.is_bigendian && column.0 != "_") {
                row.to_mut().chunks_exact_mut(stride).for_each(|point| point[*offset..][..scalar.size()].reverse());
            }
            layout.push(&row, &mut cropper);
        }
        Ok(cropper.finish())
    }
}

impl Image<'_> {
    pub fn crop(&self, own: Option<&Intrinsics>, flags: &ReadFlags, choose: Choose) -> Result<(Cloud, Tally)> {
        // REP 118.
        let (size, unit) = match self.encoding.as_str() {
            "16UC1" | "mono16" => (2, 0.001),
            "32FC1" => (4, 1.0),
            other => bail!("is {other:.40?}, which is a picture or a preview; depth is 16UC1 or 32FC1"),
        };
        let rows = rows(self.data, self.height, self.step, u64::from(self.width) * size as u64)?;
        let mut image = Unprojection::start([self.width, self.height], own, self.header.meta(unit), flags, choose)?;
        let depth = |bytes: &[u8]| {
            let add = |bits: u32, &byte: &u8| bits << 8 | u32::from(byte);
            let bits = if self.is_bigendian > 0 { bytes.iter().fold(0, add) } else { bytes.iter().rfold(0, add) };
            if size == 2 { whole_depth(bits as u16) } else { f32::from_bits(bits).into() }
        };
        rows.enumerate().for_each(|(row, bytes)| image.push(row, bytes, size, depth));
        Ok(image.finish())
    }
}

impl CameraInfo {
    pub fn describes(&self, image: &Image) -> bool {
        (&self.header.frame_id, self.width, self.height) == (&image.header.frame_id, image.width, image.height)
    }

    pub fn intrinsics(&self) -> Intrinsics {
        let Self { width, height, distortion_model, d, k, p, .. } = self;
        Intrinsics {
            width: *width,
            height: *height,
            distortion_model: distortion_model.clone(),
            d: d.clone(),
            k: k.into(),
            p: p.into(),
        }
    }
}
