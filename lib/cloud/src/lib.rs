//! Point clouds: formats, cropping, sampling, alignment, and a depth camera that renders simple solids.

pub mod align;
mod bounds;
mod camera;
mod cloud;
mod crop;
mod field;
mod filter;
mod mesh;
mod neighbours;
mod picture;
pub mod ply;
mod read;
mod relay;
mod render;
mod sample;
mod shape;
mod sieve;
mod text;
mod transform;

pub use bounds::Bounds;
pub use camera::{Pinhole, with_range_noise};
pub use cloud::{Axes, Cloud, Frame, Meta};
pub(crate) use crop::Cropper;
pub use crop::{Crop, Tally};
pub use field::{Field, Scalar};
pub use filter::Support;
pub use mesh::Mesh;
pub use picture::{Keyframe, Picture, Placement};
pub use read::{CloudReader, Intrinsics, Lens, ReadFlags};
pub use render::{DepthImage, Frustum};
pub use sample::{Method, Sampling};
pub use shape::{Shape, segment_distance};
pub use transform::Transform;
