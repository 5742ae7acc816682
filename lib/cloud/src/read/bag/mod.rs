//! ROS 2 bags: a cloud for each message of one topic.

mod message;
mod storage;

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use billhook_pipe::Input;
use message::{CameraInfo, Image, PointCloud2, decode};
use storage::{Storage, Topics};
pub(super) use storage::{is_bag, unpacked};

use super::{Choose, Lens, ReadFlags};
use crate::{Cloud, Tally};

const CLOUD: &str = "sensor_msgs/msg/PointCloud2";
const IMAGE: &str = "sensor_msgs/msg/Image";
const INFO: &str = "sensor_msgs/msg/CameraInfo";
/// So many images may come before their first CameraInfo.
const WAITING_LIMIT: usize = 30;

/// A cloud is cropped where it lies, since a copy would take longer than the crop.
enum Message {
    Cloud(Box<Result<(Cloud, Tally)>>),
    Other(Vec<u8>),
}

pub(super) struct Bag {
    storage: Storage,
    /// The rest of a bag that was split.
    files: VecDeque<PathBuf>,
    topics: Topics,
    /// The topic that has been read from.
    chosen: Option<String>,
    /// The latest of each topic.
    infos: Vec<(String, CameraInfo)>,
    waiting: VecDeque<Vec<u8>>,
}

impl Bag {
    pub fn of(input: Input) -> Result<Self> {
        let mut topics = Topics::new();
        let storage = Storage::open(input, &mut topics)?;
        Ok(Self { storage, files: VecDeque::new(), topics, chosen: None, infos: Vec::new(), waiting: VecDeque::new() })
    }

    pub fn in_folder(folder: &Path) -> Result<Self> {
        let mut files = std::fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
        // An unpacked copy beside its packed file holds the same messages.
        let is_copy =
            |path: &Path| path.extension().is_some_and(|end| end == "zstd") && path.with_extension("").exists();
        files.retain(|path| {
            [".mcap", ".db3"].iter().any(|end| path.to_string_lossy().trim_end_matches(".zstd").ends_with(end))
                && !is_copy(path)
        });
        // Part 10 comes after part 9.
        files.sort_by_key(|path| (path.as_os_str().len(), path.clone()));
        let mut files = VecDeque::from(files);
        let first = files.pop_front().context("is a folder, but holds no bag (.mcap or .db3); name the files in it")?;
        Ok(Self { files, ..Self::of(unpacked(Input::open(&first)?)?)? })
    }

    pub fn next(&mut self, flags: &ReadFlags, choose: Choose) -> Result<Option<(Cloud, Tally)>> {
        let mut has_ended = false;
        loop {
            if let Some((bytes, topic)) = self.waiting.front().zip(self.chosen.as_deref()) {
                let image: Image = decode(bytes).with_context(|| topic.to_owned())?;
                let info = self.info_for(topic, &image).map(CameraInfo::intrinsics);
                if info.is_some() || flags.intrinsics.is_some() || has_ended || self.waiting.len() > WAITING_LIMIT {
                    let lens = flags.lens.or(topic.contains("image_rect").then_some(Lens::Rectified));
                    let read = image
                        .crop(info.as_ref(), &ReadFlags { lens, ..flags.clone() }, choose)
                        .with_context(|| topic.to_owned());
                    self.waiting.pop_front();
                    return read.map(Some);
                }
            } else if has_ended {
                ensure!(
                    self.chosen.is_some(),
                    "has no messages on {}; {}",
                    flags.topic.as_deref().unwrap_or("a cloud or depth topic"),
                    self.listing()
                );
                return Ok(None);
            }
            let Some((topic, message)) = self.next_message(flags, choose)? else {
                has_ended = true;
                continue;
            };
            let kind = self.topics[&topic].as_str();
            if let (INFO, Message::Other(bytes)) = (kind, &message) {
                self.infos.retain(|info| info.0 != topic);
                self.infos.push((topic.clone(), decode(bytes).context(topic)?));
                continue;
            }
            let rivals = self.topics.iter().filter(|(name, kind)| is_source(name, kind, flags)).count();
            ensure!(rivals == 1, "has several cloud or depth topics, so choose one with --topic; {}", self.listing());
            self.chosen = Some(topic.clone());
            match message {
                Message::Cloud(read) => return (*read).context(topic).map(Some),
                Message::Other(bytes) if kind == IMAGE => self.waiting.push_back(bytes),
                _ => bail!("{topic} is {kind}, not PointCloud2 or a depth Image; {}", self.listing()),
            }
        }
    }

    fn next_message(&mut self, flags: &ReadFlags, choose: Choose) -> Result<Option<(String, Message)>> {
        let mut take = |kind: &str, bytes: &[u8]| match kind {
            CLOUD => Message::Cloud(decode(bytes).and_then(|cloud: PointCloud2| cloud.crop(choose)).into()),
            _ => Message::Other(bytes.to_vec()),
        };
        loop {
            if let Some(message) = self.storage.next(
                &mut self.topics,
                |name, kind| kind == INFO || is_source(name, kind, flags),
                &mut take,
            )? {
                return Ok(Some(message));
            }
            let Some(path) = self.files.pop_front() else { return Ok(None) };
            self.storage = Storage::open(unpacked(Input::open(&path)?)?, &mut self.topics)
                .with_context(|| path.display().to_string())?;
        }
    }

    /// The one beside the image's topic, or else one for the same frame and size.
    fn info_for(&self, topic: &str, image: &Image) -> Option<&CameraInfo> {
        let sibling = topic.rsplit_once('/').map_or("camera_info".into(), |(space, _)| format!("{space}/camera_info"));
        let fits = |(name, info): &&(String, CameraInfo)| {
            if self.topics.contains_key(&sibling) { *name == sibling } else { info.describes(image) }
        };
        self.infos.iter().find(fits).map(|(_, info)| info)
    }

    fn listing(&self) -> String {
        let topics: Vec<String> = self.topics.iter().map(|(name, kind)| format!("{name} ({kind})")).collect();
        format!("its topics are: {}", topics.join(", "))
    }
}

fn is_source(name: &str, kind: &str, flags: &ReadFlags) -> bool {
    match &flags.topic {
        Some(topic) => topic.trim_start_matches('/') == name.trim_start_matches('/'),
        None => kind == CLOUD || (kind == IMAGE && name.contains("depth")),
    }
}
