//! Streams the vertices of each document, without reserving memory on a header's word.

use std::io::BufRead;
use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use billhook_pipe::Input;
use glam::{DVec3, Vec3};

use super::body::Body;
use super::header::{Element, Header};
use crate::{Cloud, Crop, Field, Meta, Rows, Scalar, Tally};

/// Small enough to stay in cache, and larger than the input's buffer so that reads bypass it.
const BATCH_BYTES: usize = 1 << 17;

pub struct Reader {
    input: Input,
    documents: u64,
}

impl Reader {
    pub fn new(input: Input) -> Self {
        Self { input, documents: 0 }
    }

    /// The input's name, with the number of the latest document if it is not the first.
    pub fn place(&self) -> String {
        match self.documents {
            0 | 1 => self.input.name.clone(),
            number => format!("{}, document {number}", self.input.name),
        }
    }

    /// The finite points of the next document.
    pub fn next_cloud(&mut self) -> Result<Option<Cloud>> {
        Ok(self.next_cropped(|_| Ok(Crop::default()))?.map(|(cloud, _)| cloud))
    }

    /// The next document, through the crop that `choose` picks from its header.
    pub fn next_cropped(&mut self, choose: impl FnOnce(&Meta) -> Result<Crop>) -> Result<Option<(Cloud, Tally)>> {
        if !self.more_follows(true).with_context(|| self.place())? {
            ensure!(self.documents > 0, "{}: holds only blank lines, not PLY", self.place());
            return Ok(None);
        }
        self.documents += 1;
        self.document(choose).with_context(|| self.place()).map(Some)
    }

    fn document(&mut self, choose: impl FnOnce(&Meta) -> Result<Crop>) -> Result<(Cloud, Tally)> {
        let header = Header::read(&mut self.input.reader)?;
        let layout = Layout::of(&header)?;
        let crop = choose(&header.meta)?;
        let double = layout.axes.iter().any(|(_, scalar)| scalar.size() > 2 && *scalar != Scalar::F32);
        let mut cropper =
            crop.start(&Cloud { meta: header.meta, double, fields: layout.fields.clone(), ..Cloud::default() });

        let mut body = Body::new(&mut self.input.reader, header.format, header.lines);
        let (mut bytes, mut points) = (Vec::new(), Vec::new());
        for element in header.elements.iter().filter(|element| !element.properties.is_empty()) {
            let stride = element.stride();
            let batch = BATCH_BYTES / stride.max(1);
            for done in (0..element.count).step_by(batch) {
                body.read(element, done, (element.count - done).min(batch as u64) as usize, &mut bytes)?;
                if element.name == "vertex" {
                    layout.positions(bytes.chunks_exact(stride), &mut points);
                    cropper.push(&Rows { points: &points, bytes: &bytes, stride, spans: layout.spans.clone() });
                }
            }
        }
        // Before the cloud is passed on, but never by waiting on a pipe whose writer awaits our answer.
        self.more_follows(!self.input.live)?;
        Ok(cropper.finish())
    }

    /// Skips blank space, and checks that whatever follows a document is another.
    fn more_follows(&mut self, wait: bool) -> Result<bool> {
        let reader = &mut self.input.reader;
        loop {
            let ahead = if wait { reader.fill_buf()? } else { reader.buffer() };
            let blank = ahead.len() - ahead.trim_ascii_start().len();
            if ahead.is_empty() {
                return Ok(false);
            } else if blank == 0 {
                let starts = |magic: &[u8]| magic.iter().zip(ahead).all(|(a, b)| a.eq_ignore_ascii_case(b));
                ensure!(
                    self.documents == 0 || starts(b"ply") || starts("\u{feff}ply".as_bytes()),
                    "more data follows the rows that the header declares; its counts or types are wrong"
                );
                return Ok(true);
            }
            reader.consume(blank);
        }
    }
}

/// Where things are in a packed vertex.
struct Layout {
    axes: [(usize, Scalar); 3],
    fields: Vec<Field>,
    spans: Vec<Range<usize>>,
}

impl Layout {
    fn of(header: &Header) -> Result<Self> {
        let vertices: Vec<&Element> = header.elements.iter().filter(|element| element.name == "vertex").collect();
        let [vertex] = vertices[..] else {
            let names: Vec<_> = header.elements.iter().take(8).map(|element| &element.name).collect();
            bail!("a cloud needs exactly one element called vertex, and this has {names:?}");
        };
        let (mut axes, mut fields, mut spans, mut offset) = ([None; 3], Vec::new(), Vec::<Range<usize>>::new(), 0);
        for property in vertex.scalars() {
            let end = offset + property.scalar.size();
            match ["x", "y", "z"].iter().position(|axis| property.name.eq_ignore_ascii_case(axis)) {
                Some(axis) => {
                    let earlier = axes[axis].replace((offset, property.scalar));
                    ensure!(earlier.is_none(), "its vertices have {} twice", property.name);
                }
                None => {
                    fields.push(Field { name: property.name.clone(), scalar: property.scalar });
                    match spans.last_mut().filter(|span| span.end == offset) {
                        Some(span) => span.end = end,
                        None => spans.push(offset..end),
                    }
                }
            }
            offset = end;
        }
        let axis =
            |index: usize| axes[index].with_context(|| format!("its vertices have no {}", ["x", "y", "z"][index]));
        Ok(Self { axes: [axis(0)?, axis(1)?, axis(2)?], fields, spans })
    }

    fn positions<'a>(&self, rows: impl Iterator<Item = &'a [u8]>, points: &mut Vec<DVec3>) {
        points.clear();
        if self.axes == [0, 4, 8].map(|offset| (offset, Scalar::F32)) {
            // What nearly every camera writes, without a choice of type for each value.
            let float = |row: &[u8], at: usize| f32::from_le_bytes([row[at], row[at + 1], row[at + 2], row[at + 3]]);
            points.extend(
                rows.map(|row| &row[..12]).map(|row| Vec3::new(float(row, 0), float(row, 4), float(row, 8)).as_dvec3()),
            );
        } else {
            points.extend(rows.map(|row| DVec3::from(self.axes.map(|(offset, scalar)| scalar.read(&row[offset..])))));
        }
    }
}
