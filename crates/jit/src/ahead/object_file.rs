//! The ELF object file: a section of code for each unit, with its relocations, and one for the catalogue.

use imugi_backend::{Reference, Relocation, stub_name};
use imugi_ir::SymbolId;
use object::read::elf::ElfFile64;
use object::write::{self, StandardSection, Symbol, SymbolSection};
use object::{
    Architecture, BinaryFormat, Endianness, LittleEndian, Object, ObjectSection, ObjectSymbol, RelocationFlags,
    RelocationTarget, SectionIndex, SectionKind, SymbolFlags, SymbolKind, SymbolScope, elf,
};

use super::catalogue::{Catalogue, encode};
use super::recorder::Unit;

const CATALOGUE: &str = ".imugi.catalogue";

/// The undefined symbol for a reference: its kind, its number, and for people what it was.
pub fn name_of(reference: Reference, unit: &Unit) -> String {
    match reference {
        Reference::Symbol(SymbolId(number)) => format!("symbol.{number}.{}", unit.symbol_names[number as usize]),
        Reference::Stub(number) => format!("stub.{number}.{}", stub_name(number)),
        Reference::Context => "context".into(),
    }
}

fn reference_named(name: &str) -> Option<Reference> {
    let mut parts = name.split('.');
    Some(match parts.next()? {
        "symbol" => Reference::Symbol(SymbolId(parts.next()?.parse().ok()?)),
        "stub" => Reference::Stub(parts.next()?.parse().ok()?),
        _ => Reference::Context,
    })
}

fn symbol(name: &str, kind: SymbolKind, section: SymbolSection, size: usize) -> Symbol {
    let (scope, flags) = (SymbolScope::Dynamic, SymbolFlags::None);
    Symbol { name: name.into(), value: 0, size: size as u64, kind, scope, weak: false, section, flags }
}

pub fn write(catalogue: &Catalogue<'_>, units: &[Unit]) -> write::Result<Vec<u8>> {
    let mut file = write::Object::new(BinaryFormat::Elf, Architecture::X86_64, Endianness::Little);
    for unit in units {
        let section = file.add_subsection(StandardSection::Text, unit.name.as_bytes());
        file.append_section_data(section, &unit.code.bytes, 16);
        let (place, length) = (SymbolSection::Section(section), unit.instructions_length());
        file.add_symbol(symbol(&unit.name, SymbolKind::Text, place, length));
        // This tells a disassembler where the instructions end.
        let constants =
            symbol(&format!("{}.constants", unit.name), SymbolKind::Data, place, unit.code.bytes.len() - length);
        file.add_symbol(Symbol { value: length as u64, ..constants });
        for &Relocation { offset, reference } in &unit.code.relocations {
            let name = name_of(reference, unit);
            let symbol = file
                .symbol_id(name.as_bytes())
                .unwrap_or_else(|| file.add_symbol(symbol(&name, SymbolKind::Data, SymbolSection::Undefined, 0)));
            let flags = RelocationFlags::Elf { r_type: elf::R_X86_64_64 };
            file.add_relocation(section, write::Relocation { offset: offset.into(), symbol, addend: 0, flags })?;
        }
    }
    let section = file.add_section(Vec::new(), CATALOGUE.into(), SectionKind::ReadOnlyData);
    file.append_section_data(section, &encode(catalogue), 1);
    file.write()
}

pub struct ObjectFile {
    elf: ElfFile64<'static, LittleEndian>,
    units: Vec<SectionIndex>,
}

impl ObjectFile {
    pub fn read(bytes: &'static [u8]) -> Option<(ObjectFile, Catalogue<'static>)> {
        let elf = ElfFile64::parse(bytes).ok()?;
        let catalogue = postcard::from_bytes(elf.section_by_name(CATALOGUE)?.data().ok()?).ok()?;
        let units = elf
            .sections()
            .filter(|section| section.kind() == SectionKind::Text)
            .map(|section| section.index())
            .collect();
        Some((ObjectFile { elf, units }, catalogue))
    }

    pub fn unit(&self, number: usize) -> Option<(Vec<u8>, Vec<Relocation>)> {
        let section = self.elf.section_by_index(*self.units.get(number)?).ok()?;
        let relocations = section.relocations().map(|(offset, relocation)| {
            let RelocationTarget::Symbol(symbol) = relocation.target() else { return None };
            let reference = reference_named(self.elf.symbol_by_index(symbol).ok()?.name().ok()?)?;
            Some(Relocation { offset: offset as u32, reference })
        });
        Some((section.data().ok()?.into(), relocations.collect::<Option<_>>()?))
    }
}
