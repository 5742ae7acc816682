//! A bag's two containers, MCAP and SQLite, either of which may be packed with zstd, whole or message by message.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::io::{self, Read};

use anyhow::{Context, Result, anyhow, bail, ensure};
use billhook_pipe::Input;
use mcap::records::{Record, op};
use mcap::sans_io::{LinearReadEvent, LinearReader, LinearReaderOptions};
use rusqlite::{Connection, OpenFlags};
use tempfile::NamedTempFile;

const ZSTD: &[u8] = b"\x28\xb5\x2f\xfd";
const MESSAGE_LIMIT_BYTES: usize = 1 << 29;
const READ_BYTES: usize = 1 << 18;

/// Each topic's type.
pub(super) type Topics = BTreeMap<String, String>;

pub(super) enum Storage {
    Mcap { input: Input, reader: Box<LinearReader>, schemas: HashMap<u16, String>, channels: HashMap<u16, String> },
    Sqlite { database: Connection, names: HashMap<i64, String>, last: i64, _copy: Option<NamedTempFile> },
}

pub fn is_bag(input: &Input) -> bool {
    [&b"\x89M"[..], b"SQLite format", b"#ROSBAG"].iter().any(|magic| input.starts_with(magic))
}

pub fn unpacked(input: Input) -> Result<Input> {
    if !input.starts_with(ZSTD) {
        return Ok(input);
    }
    Input::new(input.name, Box::new(zstd::Decoder::with_buffer(input.reader)?), input.live)
}

impl Storage {
    pub fn open(mut input: Input, topics: &mut Topics) -> Result<Self> {
        if input.starts_with(b"#ROSBAG") {
            bail!("is a ROS 1 bag; convert it with rosbags-convert");
        } else if !input.starts_with(b"SQLite") {
            let options = LinearReaderOptions::default()
                .with_prevalidate_chunk_crcs(true)
                .with_record_length_limit(MESSAGE_LIMIT_BYTES);
            let reader = LinearReader::new_with_options(options).into();
            return Ok(Self::Mcap { input, reader, schemas: HashMap::new(), channels: HashMap::new() });
        }
        // SQLite must seek, so a stream goes to a file first.
        let mut copy = None;
        let path = match input.path.clone() {
            Some(path) => path,
            None => {
                let copy = copy.insert(NamedTempFile::new()?);
                io::copy(&mut input.reader, copy)?;
                copy.path().to_owned()
            }
        };
        let database = Connection::open_with_flags(std::path::absolute(path)?, OpenFlags::SQLITE_OPEN_READ_ONLY)
            .map_err(damaged)?;
        let rows = database.prepare("SELECT id, name, type FROM topics").and_then(|mut query| {
            query.query_map([], |row| <(i64, String, String)>::try_from(row))?.collect::<Result<Vec<_>, _>>()
        });
        let rows = rows.map_err(damaged)?;
        topics.extend(rows.iter().map(|(_, name, kind)| (name.clone(), kind.clone())));
        Ok(Self::Sqlite {
            database,
            names: rows.into_iter().map(|(id, name, _)| (id, name)).collect(),
            last: i64::MIN,
            _copy: copy,
        })
    }

    /// The topic of the next message for whose topic and type `wants` holds, and what `take` makes of its type and bytes.
    pub fn next<T>(
        &mut self,
        topics: &mut Topics,
        wants: impl Fn(&str, &str) -> bool,
        mut take: impl FnMut(&str, &[u8]) -> T,
    ) -> Result<Option<(String, T)>> {
        match self {
            Self::Sqlite { database, names, last, .. } => {
                let ids = names.iter().filter(|(_, name)| wants(name, &topics[*name])).map(|(id, _)| id.to_string());
                let ids = ids.collect::<Vec<_>>().join(",");
                let query = format!(
                    "SELECT id, topic_id, data FROM messages WHERE id > ?1 AND topic_id IN ({ids}) ORDER BY id LIMIT 1"
                );
                let mut query = database.prepare(&query).map_err(damaged)?;
                let mut rows = query.query([*last]).map_err(damaged)?;
                let Some(row) = rows.next().map_err(damaged)? else { return Ok(None) };
                let (id, topic) = <(i64, i64)>::try_from(row).map_err(damaged)?;
                ensure!(id > *last, damaged("its messages are out of order"));
                *last = id;
                let name = names.get(&topic).ok_or_else(|| damaged("a message has no topic"))?;
                let bytes = row.get_ref(2).map_err(damaged)?.as_blob().map_err(damaged)?;
                Ok(Some((name.clone(), take(&topics[name], &inflated(bytes)?))))
            }
            Self::Mcap { input, reader, schemas, channels } => loop {
                let (opcode, data) = match reader.next_event().transpose().map_err(damaged)? {
                    None => return Ok(None),
                    Some(LinearReadEvent::Record { opcode, data }) => (opcode, data),
                    Some(LinearReadEvent::ReadRequest(wanted)) => {
                        let read = input.reader.read(reader.insert(wanted.min(READ_BYTES)))?;
                        reader.notify_read(read);
                        continue;
                    }
                };
                if ![op::SCHEMA, op::CHANNEL, op::MESSAGE].contains(&opcode) {
                    continue;
                }
                match mcap::parse_record(opcode, data).map_err(damaged)? {
                    Record::Schema { header, .. } => drop(schemas.insert(header.id, header.name)),
                    Record::Channel(channel) => {
                        topics.insert(
                            channel.topic.clone(),
                            schemas.get(&channel.schema_id).cloned().unwrap_or_default(),
                        );
                        channels.insert(channel.id, channel.topic);
                    }
                    Record::Message { header, data } => {
                        let name =
                            channels.get(&header.channel_id).ok_or_else(|| damaged("a message has no channel"))?;
                        if wants(name, &topics[name]) {
                            return Ok(Some((name.clone(), take(&topics[name], &inflated(&data)?))));
                        }
                    }
                    _ => {}
                }
            },
        }
    }
}

fn inflated(message: &[u8]) -> Result<Cow<'_, [u8]>> {
    if !message.starts_with(ZSTD) {
        return Ok(message.into());
    }
    unpacked(Input::from_bytes("a message", message)?)?
        .bytes(MESSAGE_LIMIT_BYTES)
        .map(Cow::from)
        .context("cannot unpack")
}

fn damaged(cause: impl std::fmt::Display) -> anyhow::Error {
    anyhow!("is a cut or damaged bag ({cause}); copy it again")
}
