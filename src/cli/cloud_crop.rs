//! `cloud-crop`.

use std::path::PathBuf;

use anyhow::Result;
use billhook_cloud::{Bounds, Crop, Frame, Method, Transform, ply};
use billhook_pipe::{Input, Outcome, not_negative, note, positive};
use billhook_site::CropFlags;

use super::{OutputFlag, STATUSES, SiteFlag};

/// Scale, transform, crop and sample point clouds
///
/// The steps run in that order, on each PLY document as it arrives. Points that are not finite are dropped, other
/// vertex properties are kept, and nothing is padded. With no site and no flag, it only converts.
///
/// A site gives the box, a margin of 0.5 and 2048 points, and it transforms clouds that are in the camera's frame.
/// An empty crop is written as an empty cloud, with a message that says where the points were.
#[derive(clap::Parser, Debug)]
#[command(name = "cloud-crop", version, after_long_help = STATUSES)]
pub struct Args {
    /// PLY files, each of one or more documents [default: standard input]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    site: SiteFlag,
    /// The frame of clouds whose header names none
    #[arg(long)]
    frame: Option<Frame>,
    /// Metres per unit of the input, such as 0.001
    #[arg(long, value_name = "S", value_parser = positive, allow_hyphen_values = true)]
    scale: Option<f64>,
    /// A file of 16 numbers, the row-major crane_from_input; it replaces the site's
    #[arg(long, value_name = "FILE")]
    transform: Option<PathBuf>,
    /// The action box, which travels on in the header
    #[arg(long = "box", value_name = "X0,Y0,Z0,X1,Y1,Z1", allow_hyphen_values = true)]
    action_box: Option<Bounds>,
    /// Also keep points this far beyond the box's four sides
    #[arg(long, value_name = "M", value_parser = not_negative, allow_hyphen_values = true)]
    margin: Option<f64>,
    /// Keep at most N points; 0 keeps all
    #[arg(long, value_name = "N")]
    points: Option<u32>,
    /// How those points are chosen
    #[arg(long, value_enum, default_value_t)]
    sample: Method,
    /// Fixes the sample
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Write text, not binary
    #[arg(long)]
    ascii: bool,
    #[command(flatten)]
    output: OutputFlag,
}

pub fn run(args: Args) -> Result<Outcome> {
    let site = args.site.named()?;
    let flags = CropFlags {
        frame: args.frame,
        scale: args.scale,
        transform: args.transform.as_deref().map(Transform::read).transpose()?,
        action_box: args.action_box,
        margin: args.margin,
        points: args.points.map(|points| points as usize),
        method: args.sample,
        seed: args.seed,
    };
    let (encoding, mut out) = super::open_ply(args.output.output.as_deref(), args.ascii)?;
    let mut kept_any = false;
    for input in Input::each(&args.files) {
        let (mut reader, mut crop) = (ply::Reader::new(input?), Crop::default());
        while let Some((mut cloud, tally)) =
            reader.next_cropped(|meta| flags.crop(site.as_ref(), meta.frame).inspect(|chosen| crop = *chosen))?
        {
            if cloud.is_empty() {
                note(format_args!("{}: {}", reader.place(), tally.explain_empty(&crop)));
            }
            kept_any |= !cloud.is_empty();
            cloud.meta.frame = cloud.meta.frame.or(args.frame);
            ply::write(&cloud, encoding, &mut out)?;
        }
    }
    out.finish()?;
    Ok(Outcome::done_if(kept_any))
}
