//! A mesh of triangles.

use glam::DVec3;

use crate::Shape;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Mesh {
    pub vertices: Vec<DVec3>,
    /// One for each vertex, or none.
    pub colours: Vec<[u8; 3]>,
    pub triangles: Vec<[u32; 3]>,
    /// One for each triangle, or none.
    pub labels: Vec<u8>,
}

impl Mesh {
    /// Its finite triangles, and a ball of `point_radius` at each finite vertex that none of them uses.
    pub fn shapes(&self, point_radius: f64) -> Vec<Shape> {
        let (mut shapes, mut is_loose) = (Vec::new(), vec![true; self.vertices.len()]);
        for triangle in &self.triangles {
            let corners = triangle.map(|vertex| self.vertices[vertex as usize]);
            if corners.iter().all(|corner| corner.is_finite()) {
                shapes.push(Shape::Triangle { corners });
                triangle.iter().for_each(|&vertex| is_loose[vertex as usize] = false);
            }
        }
        let loose = self.vertices.iter().zip(is_loose).filter(|(vertex, is_loose)| *is_loose && vertex.is_finite());
        shapes.extend(loose.map(|(&position, _)| Shape::Sphere { position, radius: point_radius }));
        shapes
    }
}
