//! A row's skin: a closed tube around each branch, inside the capsules that the planner sees.

use std::f64::consts::TAU;

use billhook_cloud::Mesh;
use glam::DVec2;

use super::{Branch, Part, Row};

impl Part {
    /// Okabe and Ito's colours, which colour-blind readers can tell apart, with two greys for the trellis.
    pub const COLOURS: [[u8; 3]; 7] =
        [[213, 94, 0], [230, 159, 0], [204, 121, 167], [0, 158, 115], [0, 114, 178], [60, 60, 60], [150, 150, 150]];

    fn sides(self) -> u32 {
        match self {
            Self::Trunk | Self::Post => 12,
            Self::Primary => 8,
            _ => 6,
        }
    }
}

impl Row {
    pub fn mesh(&self) -> Mesh {
        let mut mesh = Mesh::default();
        self.branches.iter().for_each(|branch| add_tube(&mut mesh, branch));
        mesh
    }
}

fn add_tube(mesh: &mut Mesh, Branch { part, axis, radii, .. }: &Branch) {
    let (sides, first, last) = (part.sides(), mesh.vertices.len() as u32, axis.len() - 1);
    let circle: Vec<DVec2> =
        (0..sides).map(|side| DVec2::from_angle(TAU * f64::from(side) / f64::from(sides))).collect();
    let mut across = (axis[1] - axis[0]).normalize().any_orthonormal_vector();
    for (node, &radius) in radii.iter().enumerate() {
        let along = (axis[(node + 1).min(last)] - axis[node.saturating_sub(1)]).normalize();
        // Carried from ring to ring, so that the tube doesn't twist.
        across = across.reject_from_normalized(along).try_normalize().unwrap_or(along.any_orthonormal_vector());
        mesh.vertices
            .extend(circle.iter().map(|at| axis[node] + (across * at.x + along.cross(across) * at.y) * radius));
    }
    let vertex = |ring: usize, side: u32| first + ring as u32 * sides + side % sides;
    for (ring, side) in (0..last).flat_map(|ring| (0..sides).map(move |side| (ring, side))) {
        let [a, b, c, d] =
            [vertex(ring, side), vertex(ring, side + 1), vertex(ring + 1, side + 1), vertex(ring + 1, side)];
        mesh.triangles.extend([[a, b, c], [a, c, d]]);
    }
    for side in 1..sides - 1 {
        mesh.triangles.push([0, side + 1, side].map(|side| vertex(0, side)));
        mesh.triangles.push([0, side, side + 1].map(|side| vertex(last, side)));
    }
    mesh.colours.resize(mesh.vertices.len(), Part::COLOURS[*part as usize]);
    mesh.labels.resize(mesh.triangles.len(), *part as u8);
}
