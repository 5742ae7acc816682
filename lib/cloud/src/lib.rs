//! Point clouds: PLY streams, cropping, sampling, and a depth camera that renders simple solids.

mod bounds;
mod camera;
mod cloud;
mod crop;
mod field;
mod mesh;
pub mod ply;
mod render;
mod sample;
mod shape;
mod transform;

pub use bounds::Bounds;
pub use camera::{Pinhole, with_range_noise};
pub use cloud::{Cloud, Frame, Meta, Rows};
pub use crop::{Crop, Cropper, Tally};
pub use field::{Field, Scalar};
pub use mesh::Mesh;
pub use render::{DepthImage, Frustum};
pub use sample::{Method, Sampling};
pub use shape::{Shape, segment_distance};
pub use transform::Transform;
