//! The checker and the planner against parry's exact geometry.

mod checker;
mod paths;

use billhook_cloud::Shape;
use glam::{DQuat, DVec3};
use parry3d::math::Pose as Placement;
use parry3d::shape::SharedShape;

fn exact(shape: &Shape) -> (Placement, SharedShape) {
    let placed = |position: DVec3, rotation: DQuat| Placement::from_parts(position.as_vec3(), rotation.as_quat());
    match *shape {
        Shape::Sphere { position, radius } => (placed(position, DQuat::IDENTITY), SharedShape::ball(radius as f32)),
        Shape::Capsule { a, b, radius } => {
            (Placement::IDENTITY, SharedShape::capsule(a.as_vec3(), b.as_vec3(), radius as f32))
        }
        Shape::Box { position, quat_xyzw, half_extents } => {
            let [x, y, z] = half_extents.as_vec3().to_array();
            (placed(position, quat_xyzw), SharedShape::cuboid(x, y, z))
        }
        Shape::Cylinder { position, quat_xyzw, length, radius } => {
            let z_from_y = DQuat::from_rotation_arc(DVec3::Y, DVec3::Z);
            (placed(position, quat_xyzw * z_from_y), SharedShape::cylinder(length as f32 / 2.0, radius as f32))
        }
        Shape::Triangle { corners } => {
            let [a, b, c] = corners.map(|corner| corner.as_vec3());
            (Placement::IDENTITY, SharedShape::triangle(a, b, c))
        }
    }
}
