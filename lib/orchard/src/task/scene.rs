//! What the arm works among: a generated row, or anyone's mesh, cloud or obstacles.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, ensure};
use billhook_cloud::{Bounds, Shape, ply};
use billhook_pipe::record::Cutpoint;
use billhook_pipe::{Input, json};
use glam::{DAffine3, DQuat, DVec3};
use serde::{Deserialize, Serialize};

use super::Cut;
use crate::plan::Obstacles;
use crate::tree::{Architecture, Part, Row};
use crate::vision::Scenery;

const JSON_LIMIT_BYTES: usize = 1 << 30;
/// No scene in metres is this tall, and any tree in centimetres is.
const HEIGHT_LIMIT_M: f64 = 60.0;
/// A cutpoint this near to a branch's axis is on that branch.
const ON_BRANCH_M: f64 = 0.01;

const GROUND: Shape =
    Shape::Box { position: DVec3::NEG_Z, quat_xyzw: DQuat::IDENTITY, half_extents: DVec3::new(50.0, 50.0, 1.0) };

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
    /// A mesh whose labels tell thin wood from the rest.
    Labelled {
        firm: Vec<Shape>,
        thin: Vec<Shape>,
    },
}

pub struct Scene {
    pub obstacles: Obstacles,
    /// Known only for a generated scene. Its y is square to the trellis.
    pub(super) scene_from_trellis: Option<DAffine3>,
    pub row: Option<Arc<Row>>,
    /// What is firm and what is thin, besides the row.
    shapes: [Vec<Shape>; 2],
    /// How many of the firm ones a camera sees.
    seen: usize,
    parted: OnceLock<[Obstacles; 2]>,
    scenery: OnceLock<Scenery>,
}

impl Source {
    /// Reads PLY or obstacle JSON. In a PLY document without faces, each point is a ball of `point_radius`.
    pub fn read(path: &Path, point_radius: f64) -> Result<Self> {
        let input = Input::open(path).context("scene")?;
        let (name, mut shapes, mut thin) = (input.name.clone(), Vec::new(), Vec::new());
        if ply::is_ply(&input) {
            let mut reader = ply::Reader::new(input);
            while let Some(mesh) = reader.next_mesh().context("scene")? {
                // Faces come first, and in order unless one was not finite.
                let own = mesh.shapes(point_radius);
                let labels = if own.len() == mesh.labels.len() { &mesh.labels[..] } else { &[] };
                for (index, shape) in own.into_iter().enumerate() {
                    let part = labels.get(index).and_then(|&label| Part::ALL.get(usize::from(label)));
                    if part.is_some_and(|part| part.is_thin()) { &mut thin } else { &mut shapes }.push(shape);
                }
            }
        } else {
            shapes = parse_obstacles(&input.text(JSON_LIMIT_BYTES)?).with_context(|| format!("scene {name}"))?;
        }
        let source = if thin.is_empty() { Self::Shapes(shapes) } else { Self::Labelled { firm: shapes, thin } };
        source.check().with_context(|| format!("scene {name}"))?;
        Ok(source)
    }

    pub(crate) fn check(&self) -> Result<()> {
        let shapes = match self {
            Self::Tree { architecture, .. } => return architecture.check(),
            Self::Shapes(shapes) => shapes.iter().chain(&[]),
            Self::Labelled { firm, thin } => firm.iter().chain(thin),
        };
        for (index, shape) in shapes.clone().enumerate() {
            shape.check().with_context(|| format!("obstacle {index}"))?;
        }
        let size = Bounds::around(shapes.map(Shape::bounds).flat_map(|bounds| [bounds.min, bounds.max])).size();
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
    /// `keep_out` is firm, and can't be seen.
    pub fn new(source: &Source, keep_out: Vec<Shape>) -> Self {
        match source {
            Source::Tree { architecture, seed } => Self::of(
                Some(Row::grow(architecture, 1, *seed, 0).into()),
                Default::default(),
                [keep_out, vec![GROUND]].concat(),
            ),
            Source::Shapes(shapes) => Self::of(None, [shapes.clone(), Vec::new()], keep_out),
            Source::Labelled { firm, thin } => Self::of(None, [firm.clone(), thin.clone()], keep_out),
        }
    }

    pub fn of_row(row: Arc<Row>) -> Self {
        Self::of(Some(row), Default::default(), vec![GROUND])
    }

    fn of(row: Option<Arc<Row>>, mut shapes: [Vec<Shape>; 2], unseen: Vec<Shape>) -> Self {
        let seen = shapes[0].len();
        shapes[0].extend(unseen);
        let obstacles = Obstacles::new(row.iter().flat_map(|row| row.shapes()).chain(shapes.iter().flatten().copied()));
        let scene_from_trellis = row.as_ref().map(|row| row.middle.1);
        Self { obstacles, scene_from_trellis, row, shapes, seen, parted: OnceLock::new(), scenery: OnceLock::new() }
    }

    /// What ends a reach when it is touched, and the thin wood that may be brushed.
    pub fn firm_and_thin(&self) -> &[Obstacles; 2] {
        self.parted.get_or_init(|| {
            [false, true].map(|is_thin| {
                let branches =
                    self.row.iter().flat_map(|row| &row.branches).filter(|one| one.part.is_thin() == is_thin);
                Obstacles::new(
                    branches.flat_map(|one| one.shapes()).chain(self.shapes[usize::from(is_thin)].iter().copied()),
                )
            })
        })
    }

    pub fn scenery(&self) -> &Scenery {
        self.scenery.get_or_init(|| match &self.row {
            Some(row) => Scenery::of_row(row),
            None => Scenery::of_shapes(&self.shapes[0][..self.seen], &self.shapes[1]),
        })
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
