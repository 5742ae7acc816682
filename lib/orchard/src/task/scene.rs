//! What the arm works among: a generated row, or anyone's mesh, cloud or obstacles.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use billhook_cloud::{Bounds, Shape, ply};
use billhook_pipe::record::Cutpoint;
use billhook_pipe::{Input, json};
use glam::{DAffine3, DQuat, DVec3};
use serde::{Deserialize, Serialize};

use super::Cut;
use crate::plan::Obstacles;
use crate::tree::{Architecture, Row};

const JSON_LIMIT_BYTES: usize = 1 << 30;
/// No scene in metres is this tall, and any tree in centimetres is.
const HEIGHT_LIMIT_M: f64 = 60.0;
/// A cutpoint this near to a branch's axis is on that branch.
const ON_BRANCH_M: f64 = 0.01;

/// What a scene is made from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase", deny_unknown_fields)]
pub enum Source {
    /// The tree that `gen-tree` gives for this seed.
    Tree {
        architecture: Box<Architecture>,
        seed: u64,
    },
    Shapes(Vec<Shape>),
}

pub struct Scene {
    pub obstacles: Obstacles,
    /// Known only for a generated scene. Its y is square to the trellis.
    pub(super) scene_from_trellis: Option<DAffine3>,
    pub row: Option<Row>,
}

impl Source {
    /// Reads PLY or obstacle JSON. In a PLY document without faces, each point is a ball of `point_radius`.
    pub fn read(path: &Path, point_radius: f64) -> Result<Self> {
        let input = Input::open(path).context("scene")?;
        let (name, mut shapes) = (input.name.clone(), Vec::new());
        if ply::is_ply(&input) {
            let mut reader = ply::Reader::new(input);
            while let Some(mesh) = reader.next_mesh().context("scene")? {
                shapes.extend(mesh.shapes(point_radius));
            }
        } else {
            shapes = parse_obstacles(&input.text(JSON_LIMIT_BYTES)?).with_context(|| format!("scene {name}"))?;
        }
        let source = Self::Shapes(shapes);
        source.check().with_context(|| format!("scene {name}"))?;
        Ok(source)
    }

    pub(crate) fn check(&self) -> Result<()> {
        let shapes = match self {
            Self::Tree { architecture, .. } => return architecture.check(),
            Self::Shapes(shapes) => shapes,
        };
        for (index, shape) in shapes.iter().enumerate() {
            shape.check().with_context(|| format!("obstacle {index}"))?;
        }
        let size = Bounds::around(shapes.iter().map(Shape::bounds).flat_map(|bounds| [bounds.min, bounds.max])).size();
        ensure!(
            size.z <= HEIGHT_LIMIT_M,
            "is {:.0} tall, over the limit of {HEIGHT_LIMIT_M} m; if that is millimetres, scale it to metres, and drop far strays",
            size.z
        );
        ensure!(size.max_element() <= 2000.0, "is {:.0} m wide, over the limit of 2000; crop it", size.max_element());
        Ok(())
    }
}

/// A list of shapes, bare or as an object's `obstacles`.
fn parse_obstacles(text: &str) -> Result<Vec<Shape>> {
    #[derive(Deserialize)]
    struct Wrapped {
        obstacles: Vec<Shape>,
    }
    ensure!(text.trim_start().starts_with(['[', '{']), "is neither PLY nor a JSON list of obstacles");
    if text.trim_start().starts_with('[') {
        json::parse(text)
    } else {
        json::parse(text).map(|Wrapped { obstacles }| obstacles)
    }
}

impl Scene {
    pub fn new(source: &Source) -> Self {
        match source {
            Source::Tree { architecture, seed } => Self::of_row(Row::grow(architecture, 1, *seed, 0)),
            Source::Shapes(shapes) => {
                Self { obstacles: Obstacles::new(shapes.iter().copied()), scene_from_trellis: None, row: None }
            }
        }
    }

    pub fn of_row(row: Row) -> Self {
        let ground = Shape::Box {
            position: DVec3::NEG_Z,
            quat_xyzw: DQuat::IDENTITY,
            half_extents: DVec3::new(50.0, 50.0, 1.0),
        };
        Self {
            obstacles: Obstacles::new(row.shapes().chain([ground])),
            scene_from_trellis: Some(row.middle.1),
            row: Some(row),
        }
    }

    /// The cut at `cutpoint`, with its branch's true axis where that is known.
    pub fn cut(&self, cutpoint: &Cutpoint) -> Cut {
        let cut = Cut::straight(cutpoint);
        let branches = self.row.iter().flat_map(|row| &row.branches);
        let gaps = branches.flat_map(|branch| {
            branch.pieces().map(move |(ends, _)| (billhook_cloud::segment_distance(ends, [cut.point; 2]), branch))
        });
        match gaps.min_by(|a, b| a.0.total_cmp(&b.0)).filter(|nearest| nearest.0 < ON_BRANCH_M) {
            Some((_, branch)) => Cut { axis: branch.axis.clone(), ..cut },
            None => cut,
        }
    }
}
