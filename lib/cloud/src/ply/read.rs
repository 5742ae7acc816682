//! Streams the vertices of each document, without reserving memory on a header's word.

use std::io::BufRead;
use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use billhook_pipe::Input;
use glam::{DVec3, Vec3};

use super::body::Body;
use super::header::{Element, Header};
use crate::{Cloud, Crop, Field, Mesh, Meta, Rows, Scalar, Tally};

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
        self.next(|reader, mut header, layout| {
            let crop = choose(&header.meta)?;
            let double = layout.axes.iter().any(|(_, scalar)| scalar.size() > 2 && *scalar != Scalar::F32);
            let (meta, fields) = (std::mem::take(&mut header.meta), layout.fields.clone());
            let (mut cropper, mut points) =
                (crop.start(&Cloud { meta, double, fields, ..Cloud::default() }), Vec::new());
            reader.batches(&header, None, |element, bytes| {
                if element.name == "vertex" {
                    let stride = element.stride();
                    layout.positions(bytes.chunks_exact(stride), &mut points);
                    cropper.push(&Rows { points: &points, bytes, stride, spans: layout.spans.clone() });
                }
            })?;
            Ok(cropper.finish())
        })
    }

    /// The next document with all of its vertices, and its polygons cut into triangles.
    pub fn next_mesh(&mut self) -> Result<Option<Mesh>> {
        self.next(|reader, header, layout| {
            let (mut mesh, mut points, mut labels) = (Mesh::default(), Vec::new(), Vec::new());
            let polygons = reader.batches(&header, Some(Vec::new()), |element, bytes| {
                let rows = || bytes.chunks_exact(element.stride().max(1));
                if element.name == "vertex" {
                    layout.positions(rows(), &mut points);
                    mesh.vertices.extend(&points);
                    if let [Some(red), Some(green), Some(blue)] =
                        ["red", "green", "blue"].map(|name| element.locate(name))
                    {
                        mesh.colours.extend(rows().map(|row| [red, green, blue].map(|place| byte_at(row, place))));
                    }
                } else if let Some(label) = element.locate("label").filter(|_| element.name == "face") {
                    labels.extend(rows().map(|row| byte_at(row, label)));
                }
            })?;
            let has_strips = header.elements.iter().any(|element| element.name == "tristrips" && element.count > 0);
            ensure!(!has_strips, "holds triangle strips; export it with plain faces");
            let (mut rest, mut face) = (polygons.as_deref().unwrap_or_default(), 0);
            while let [count, more @ ..] = rest {
                let (corners, vertices) = (&more[..*count as usize], mesh.vertices.len());
                if let Some(stray) = corners.iter().find(|corner| !(0.0..vertices as f64).contains(corner)) {
                    bail!("face {} uses vertex {stray}, but there are {vertices}", face + 1);
                }
                for pair in corners.windows(2).skip(1) {
                    mesh.triangles.push([corners[0], pair[0], pair[1]].map(|corner| corner as u32));
                    mesh.labels.extend(labels.get(face));
                }
                (rest, face) = (&more[corners.len()..], face + 1);
            }
            Ok(mesh)
        })
    }

    fn next<T>(&mut self, read: impl FnOnce(&mut Self, Header, Layout) -> Result<T>) -> Result<Option<T>> {
        if !self.more_follows(true).with_context(|| self.place())? {
            ensure!(self.documents > 0, "{}: holds only blank lines, not PLY", self.place());
            return Ok(None);
        }
        self.documents += 1;
        let header = Header::read(&mut self.input.reader).and_then(|header| Ok((Layout::of(&header)?, header)));
        header.and_then(|(layout, header)| read(self, header, layout)).with_context(|| self.place()).map(Some)
    }

    /// Hands each batch of packed rows to `take`, and gives back `polygons` with those of the faces.
    fn batches(
        &mut self,
        header: &Header,
        mut polygons: Option<Vec<f64>>,
        mut take: impl FnMut(&Element, &[u8]),
    ) -> Result<Option<Vec<f64>>> {
        let (mut body, mut bytes) = (Body::new(&mut self.input.reader, header.format, header.lines), Vec::new());
        for element in header.elements.iter().filter(|element| !element.properties.is_empty()) {
            body.polygons = polygons.take_if(|_| element.name == "face");
            let batch = BATCH_BYTES / element.stride().max(1);
            for done in (0..element.count).step_by(batch) {
                body.read(element, done, (element.count - done).min(batch as u64) as usize, &mut bytes)?;
                take(element, &bytes);
            }
            polygons = polygons.or(body.polygons.take());
        }
        // Before the document is passed on, but never by waiting on a pipe whose writer awaits our answer.
        self.more_follows(!self.input.live)?;
        Ok(polygons)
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

fn byte_at(row: &[u8], (offset, scalar): (usize, Scalar)) -> u8 {
    scalar.read(&row[offset..]) as u8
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
