//! Writes a cloud or a mesh as one PLY document.

use std::io::{self, Write};

use clap::ValueEnum;
use ply_rs_bw::ply::{self, DefaultElement, ElementDef, PropertyDef, PropertyType, ScalarType};

use crate::{Cloud, Field, Mesh, Scalar};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Binary,
    Ascii,
}

/// Writes `cloud` and flushes, so that the next tool can start on it.
pub fn write(cloud: &Cloud, encoding: Encoding, out: &mut impl Write) -> io::Result<()> {
    write_vertices(cloud, None, encoding, out)?;
    out.flush()
}

/// Writes a mesh that has colours and labels.
pub fn write_mesh(mesh: &Mesh, encoding: Encoding, out: &mut impl Write) -> io::Result<()> {
    let fields = ["red", "green", "blue"].map(|name| Field { name: name.into(), scalar: Scalar::U8 }).to_vec();
    let vertices = Cloud {
        points: mesh.vertices.clone(),
        fields,
        values: mesh.colours.as_flattened().to_vec(),
        ..Cloud::default()
    };
    let mut faces = ElementDef::new("face".into());
    faces.count = mesh.triangles.len();
    let corners = PropertyType::List(ScalarType::UChar, ScalarType::Int);
    for (name, kind) in [("vertex_indices", corners), ("label", PropertyType::Scalar(ScalarType::UChar))] {
        faces.properties.insert(name.into(), PropertyDef::new(name.into(), kind));
    }
    write_vertices(&vertices, Some(faces), encoding, out)?;
    for (triangle, &label) in mesh.triangles.iter().zip(&mesh.labels) {
        let mut row = [3; 14];
        row[1..13].copy_from_slice(triangle.map(u32::to_le_bytes).as_flattened());
        row[13] = label;
        match encoding {
            Encoding::Binary => out.write_all(&row)?,
            Encoding::Ascii => {
                print(&row, [Scalar::U8, Scalar::I32, Scalar::I32, Scalar::I32, Scalar::U8].into_iter(), out)?
            }
        }
    }
    out.flush()
}

/// Writes the header, which may announce `faces`, and then the vertices.
fn write_vertices(
    cloud: &Cloud,
    faces: Option<ElementDef>,
    encoding: Encoding,
    out: &mut impl Write,
) -> io::Result<()> {
    let position = if cloud.double { Scalar::F64 } else { Scalar::F32 };
    let mut header = header(cloud, position, encoding);
    header.elements.extend(faces.map(|faces| (faces.name.clone(), faces)));
    ply_rs_bw::writer::Writer::<DefaultElement>::new().write_header(out, &header)?;

    let stride = cloud.stride();
    let scalars = [position; 3].into_iter().chain(cloud.fields.iter().map(|field| standard(field.scalar).0));
    let mut row = vec![0; 3 * position.size() + stride];
    for (index, point) in cloud.points.iter().enumerate() {
        let (axes, values) = row.split_at_mut(3 * position.size());
        axes.chunks_exact_mut(position.size())
            .zip(point.to_array())
            .for_each(|(bytes, value)| position.write(value, bytes));
        values.copy_from_slice(&cloud.values[index * stride..][..stride]);
        let mut offset = 0;
        for field in &cloud.fields {
            if matches!(field.scalar, Scalar::I64 | Scalar::U64) {
                Scalar::F64.write(field.scalar.read(&values[offset..]), &mut values[offset..]);
            }
            offset += field.scalar.size();
        }
        match encoding {
            Encoding::Binary => out.write_all(&row)?,
            Encoding::Ascii => print(&row, scalars.clone(), out)?,
        }
    }
    Ok(())
}

fn print(mut row: &[u8], scalars: impl Iterator<Item = Scalar>, out: &mut impl Write) -> io::Result<()> {
    for scalar in scalars {
        scalar.print(row, out)?;
        row = &row[scalar.size()..];
        out.write_all(if row.is_empty() { b"\n" } else { b" " })?;
    }
    Ok(())
}

fn header(cloud: &Cloud, position: Scalar, encoding: Encoding) -> ply::Header {
    let mut header = ply::Header::new();
    header.encoding = match encoding {
        Encoding::Binary => ply::Encoding::BinaryLittleEndian,
        Encoding::Ascii => ply::Encoding::Ascii,
    };
    let meta = &cloud.meta;
    let marks = [
        meta.id.as_ref().map(|id| format!("id {id}")),
        meta.frame.map(|frame| format!("frame {}", frame.name())),
        meta.action_box.map(|action_box| format!("box {action_box}")),
        (meta.box_yaw != 0.0).then(|| format!("box_yaw {}", meta.box_yaw)),
        meta.unit.map(|unit| format!("metres_per_unit {unit}")),
        meta.axes.and_then(|axes| axes.to_possible_value()).map(|axes| format!("axes {}", axes.get_name())),
    ];
    // One line of ASCII each: text must not become a header line, and plyfile refuses other bytes.
    let plain = |text: String| text.replace(|c: char| !matches!(c, ' '..='~'), "?");
    header.comments = marks.into_iter().flatten().chain(meta.notes.iter().cloned()).map(plain).collect();

    let mut vertex = ElementDef::new("vertex".into());
    vertex.count = cloud.len();
    let fields = cloud.fields.iter().map(|field| (field.name.as_str(), field.scalar));
    for (name, scalar) in ["x", "y", "z"].map(|axis| (axis, position)).into_iter().chain(fields) {
        vertex.properties.insert(name.into(), PropertyDef::new(name.into(), PropertyType::Scalar(standard(scalar).1)));
    }
    header.elements.insert("vertex".into(), vertex);
    header
}

/// The type that a field is written as. PLY has no 64-bit integers, and other programs refuse them.
fn standard(scalar: Scalar) -> (Scalar, ScalarType) {
    match scalar {
        Scalar::I8 => (scalar, ScalarType::Char),
        Scalar::U8 => (scalar, ScalarType::UChar),
        Scalar::I16 => (scalar, ScalarType::Short),
        Scalar::U16 => (scalar, ScalarType::UShort),
        Scalar::I32 => (scalar, ScalarType::Int),
        Scalar::U32 => (scalar, ScalarType::UInt),
        Scalar::F32 => (scalar, ScalarType::Float),
        Scalar::I64 | Scalar::U64 | Scalar::F64 => (Scalar::F64, ScalarType::Double),
    }
}
