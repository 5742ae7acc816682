//! Clouds from whatever a camera wrote. The format is told from the content.

mod bag;
mod depth;
mod layout;
mod lens;
mod pcd;
mod xyz;

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result};
use billhook_pipe::Input;
pub(crate) use layout::Layout;
pub use lens::{Intrinsics, Lens};

use crate::{Cloud, Crop, Meta, Pinhole, Tally, ply};

/// Picks a document's crop from its header.
pub(crate) type Choose<'a> = &'a mut dyn FnMut(&Meta) -> Result<Crop>;

/// What some formats need to be told.
#[derive(clap::Args, Clone, Debug, Default)]
pub struct ReadFlags {
    /// A bag's PointCloud2 or depth Image topic [default: the only one]
    #[arg(long, value_name = "NAME")]
    pub topic: Option<String>,
    /// A depth image's camera, as ROS CameraInfo YAML [default: the bag's, else the site's]
    #[arg(long, value_name = "FILE")]
    pub intrinsics: Option<PathBuf>,
    /// Whether a depth image still has its lens's distortion; needed only if the intrinsics give any
    #[arg(long)]
    pub lens: Option<Lens>,
    #[arg(skip)]
    pub site_pinhole: Option<Pinhole>,
    /// What `intrinsics` names, once an image has needed it. Copies of the flags share it.
    #[arg(skip)]
    pub loaded: Arc<OnceLock<Intrinsics>>,
}

impl ReadFlags {
    fn given_intrinsics(&self) -> Result<Option<&Intrinsics>> {
        if let (Some(path), None) = (&self.intrinsics, self.loaded.get()) {
            let _ = self.loaded.set(Intrinsics::read(path)?);
        }
        Ok(self.loaded.get())
    }
}

enum Format {
    Ply(ply::Reader),
    Pcd(Input),
    Png(Input),
    Xyz(Option<Input>),
    Bag(Box<bag::Bag>),
}

pub struct CloudReader<'a> {
    name: String,
    documents: u64,
    format: Format,
    flags: &'a ReadFlags,
}

impl<'a> CloudReader<'a> {
    /// Opens a file, a bag's folder, or standard input for `-`.
    pub fn open(path: &Path, flags: &'a ReadFlags) -> Result<Self> {
        if !path.is_dir() {
            return Self::new(Input::open_wide(path)?, flags);
        }
        let name = path.display().to_string();
        let format = Format::Bag(bag::Bag::in_folder(path).with_context(|| name.clone())?.into());
        Ok(Self { name, documents: 0, format, flags })
    }

    /// Each of `paths` in turn, or standard input when there are none.
    pub fn each(paths: &[PathBuf], flags: &'a ReadFlags) -> impl Iterator<Item = Result<Self>> {
        Input::paths(paths).map(|path| Self::open(path, flags))
    }

    pub fn new(input: Input, flags: &'a ReadFlags) -> Result<Self> {
        let (name, input) = (input.name.clone(), bag::unpacked(input)?);
        let format = if input.starts_with(b"\x89P") {
            Format::Png(input)
        } else if bag::is_bag(&input) {
            Format::Bag(bag::Bag::of(input).with_context(|| name.clone())?.into())
        } else if ply::is_ply(&input) {
            Format::Ply(ply::Reader::new(input))
        } else if pcd::is_pcd(input.start()) {
            Format::Pcd(input)
        } else {
            Format::Xyz(Some(input))
        };
        Ok(Self { name, documents: 0, format, flags })
    }

    /// The input's name, with the number of the latest document if it is not the first.
    pub fn place(&self) -> String {
        ply::place(&self.name, self.documents)
    }

    /// The next document, through the crop that `choose` picks from its header.
    pub fn next_cropped(&mut self, mut choose: impl FnMut(&Meta) -> Result<Crop>) -> Result<Option<(Cloud, Tally)>> {
        self.documents += 1;
        let read = match &mut self.format {
            Format::Ply(reader) => return reader.next_cropped(choose),
            Format::Pcd(input) => pcd::read(input, &mut choose),
            Format::Png(input) => depth::read_png(input, self.flags, &mut choose),
            Format::Xyz(input) => input.take().map(|input| xyz::read(input, &mut choose)).transpose(),
            Format::Bag(bag) => bag.next(self.flags, &mut choose),
        };
        read.with_context(|| self.place())
    }

    /// An input's one cloud. With several, there is no telling which was meant.
    pub fn only(mut self, choose: impl FnMut(&Meta) -> Result<Crop>) -> Result<Cloud> {
        let (cloud, _) = self.next_cropped(choose)?.with_context(|| format!("{}: holds no cloud", self.name))?;
        let more = self.next_cropped(|_| Ok(Crop::default()))?;
        anyhow::ensure!(more.is_none(), "{}: holds several clouds; pick one with cloud-crop --first 1", self.name);
        Ok(cloud)
    }
}
