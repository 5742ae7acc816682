//! Policies: from a cloud to a target.

mod depth;
mod expert;
mod external;
mod heuristic;
mod network;
mod points;
mod scorer;
mod tuned;
mod yard;

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use billhook_cloud::{Cloud, Frame, Method, Scalar};
use billhook_pipe::record::{Choice, Target};
use billhook_pipe::{Coprocess, Input, usage};
use billhook_site::{CropFlags, Site};
pub use depth::Depth;
pub use expert::Expert;
pub use network::{Network, OUTPUTS, Pass};
pub use points::Points;
pub use scorer::Backend;
use scorer::Scorer;
pub use tuned::Tuned;
pub use yard::Yard;

const BC: &[u8] = include_bytes!("../../models/bc.onnx");
const MODEL_LIMIT_BYTES: usize = 1 << 30;

#[derive(clap::Args, Clone, Debug)]
pub struct PolicyFlags {
    /// default, bc, heuristic, an ONNX model file, or exec:COMMAND
    #[arg(long, value_name = "POLICY", default_value = "default")]
    pub policy: String,
    /// What runs a model
    #[arg(long, value_enum, default_value_t)]
    pub backend: Backend,
    /// Seconds that an exec: policy may take over one answer
    #[arg(long, value_name = "SECONDS", default_value_t = 60, value_parser = clap::value_parser!(u32).range(1..))]
    pub timeout: u32,
}

/// A policy that sees only clouds.
pub struct Policy {
    name: String,
    run: Option<u64>,
    kind: Kind,
}

enum Kind {
    Heuristic,
    Learned(Scorer),
    External { command: String, patience: Duration },
}

/// A policy at work on one stream of clouds, or one episode.
pub struct Chooser<'a> {
    policy: &'a Policy,
    program: Option<Coprocess>,
}

impl Policy {
    pub fn load(flags: &PolicyFlags) -> Result<Self> {
        let name = flags.policy.as_str();
        let learned = |bytes: &[u8]| -> Result<_> {
            let (scorer, run) = Scorer::load(bytes, flags.backend).with_context(|| format!("model {name}"))?;
            Ok((Kind::Learned(scorer), run))
        };
        let (kind, run) = match (name, name.strip_prefix("exec:")) {
            ("default" | "bc", _) => learned(BC)?,
            ("heuristic", _) => (Kind::Heuristic, None),
            _ if Expert::ALL.iter().any(|expert| expert.name() == name) => {
                return Err(usage("the expert needs the logs' true poses, so only rollout can run it"));
            }
            (_, Some(command)) => {
                let patience = Duration::from_secs(flags.timeout.into());
                (Kind::External { command: command.to_owned(), patience }, None)
            }
            _ if name.contains(['/', '.']) || Path::new(name).exists() => {
                learned(&Input::open(Path::new(name)).and_then(|file| file.bytes(MODEL_LIMIT_BYTES)).context("model")?)?
            }
            _ => {
                return Err(usage(format_args!(
                    "no policy is called {name:?}; give default, bc, heuristic, a model file or exec:COMMAND"
                )));
            }
        };
        Ok(Self { name: name.to_owned(), run, kind })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// The seed that it was trained with.
    pub fn run(&self) -> Option<u64> {
        self.run
    }

    pub fn has_scores(&self) -> bool {
        matches!(self.kind, Kind::Learned(_))
    }

    pub fn start(&self) -> Chooser<'_> {
        Chooser { policy: self, program: None }
    }
}

impl Chooser<'_> {
    /// The target for a cloud as the site's camera gave it: what `cloud-crop | grasp-score` does.
    pub fn look(&mut self, site: &Site, frame: &Cloud, method: Method) -> Result<Target> {
        let mut cloud = CropFlags { method, ..CropFlags::default() }.crop(Some(site), &frame.meta)?.apply(frame);
        self.choose(&mut cloud, &Yard::of(site), false)
    }

    /// The target for a cloud in the crane's frame. With `mark`, a learned policy gives each point a `score`.
    pub fn choose(&mut self, cloud: &mut Cloud, yard: &Yard, mark: bool) -> Result<Target> {
        if cloud.meta.frame == Some(Frame::Camera) {
            bail!("is in the camera's frame; pass it through cloud-crop with a --site or a --transform first");
        }
        let Policy { name, run, kind } = self.policy;
        let named = || format!("policy {name}");
        let mut squared = cloud.clone();
        if yard.yaw != 0.0 {
            squared.points_mut().iter_mut().for_each(|point| *point = yard.squared(*point));
        }
        let choice = match kind {
            Kind::Heuristic => {
                heuristic::choose(&squared, yard).map_or_else(|| yard.nothing_in(&squared), Choice::Grasp)
            }
            Kind::Learned(scorer) => {
                let scores = scorer.score(&squared, yard).with_context(named)?;
                if mark {
                    cloud.set_column("score", Scalar::F32, scores.per_point(&squared, yard));
                }
                scores.best(&squared, yard).map_or_else(|| yard.nothing_in(&squared), Choice::Grasp)
            }
            Kind::External { command, patience } => {
                let program = match &mut self.program {
                    Some(program) => program,
                    idle => idle.insert(Coprocess::start(command).with_context(named)?),
                };
                external::choose(program, cloud, yard, *patience).with_context(named)?
            }
        };
        let point_gap = yard.point_gap(cloud, &choice);
        Ok(Target { id: cloud.meta.id.clone(), policy: Some(name.clone()), run: *run, choice, point_gap })
    }
}
