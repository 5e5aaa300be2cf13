//! Names the executable's own functions, from its symbol table. It is linked at a fixed address.

use std::cell::{OnceCell, RefCell};
use std::fs::File;

use hashbrown::HashMap;
use object::read::elf::{FileHeader, SectionHeader};
use object::read::{ReadCache, ReadRef};
use object::{Endianness, elf};

/// Names are most of the table, so each is read only when it is wanted.
struct Table {
    file: ReadCache<File>,
    /// Each function's start and size, and where its name is in the file, in order.
    functions: Vec<(u32, u32, u32)>,
}

/// The file is open for as long as this lives.
#[derive(Default)]
pub struct Symbols {
    table: OnceCell<Option<Table>>,
    in_interpreter: RefCell<HashMap<u32, bool>>,
}

fn read() -> Option<Table> {
    let file = ReadCache::new(File::open("/proc/self/exe").ok()?);
    let header = elf::FileHeader64::<Endianness>::parse(&file).ok()?;
    let endian = header.endian().ok()?;
    let sections = header.section_headers(endian, &file).ok()?;
    let table = sections.iter().find(|section| section.sh_type(endian) == elf::SHT_SYMTAB)?;
    let names = sections.get(table.sh_link(endian) as usize)?.sh_offset(endian) as u32;
    let symbols: &[elf::Sym64<Endianness>] = table.data_as_array(endian, &file).ok()?;
    let mut functions: Vec<_> = symbols
        .iter()
        .filter(|symbol| symbol.st_type() == elf::STT_FUNC)
        .map(|it| (it.st_value.get(endian) as u32, it.st_size.get(endian) as u32, names + it.st_name.get(endian)))
        .collect();
    functions.sort_unstable_by_key(|function| function.0);
    Some(Table { file, functions })
}

impl Table {
    /// The start of the function that an address is in, and where its name is.
    fn find(&self, address: usize) -> Option<(usize, u32)> {
        let before = self.functions.partition_point(|function| function.0 as usize <= address);
        let &(start, size, name) = self.functions[..before].last()?;
        (address - (start as usize) < size as usize).then_some((start as usize, name))
    }

    fn mangled(&self, name: u32) -> Option<&str> {
        let file = &self.file;
        str::from_utf8(file.read_bytes_at_until(name.into()..file.len().ok()?, 0).ok()?).ok()
    }
}

impl Symbols {
    fn table(&self) -> Option<&Table> {
        self.table.get_or_init(read).as_ref()
    }

    /// The function that starts at an address.
    pub fn function_name(&self, address: usize) -> Option<String> {
        let table = self.table()?;
        let (_, name) = table.find(address).filter(|&(start, _)| start == address)?;
        Some(format!("{:#}", rustc_demangle::demangle(table.mangled(name)?)).replace("imugi_", ""))
    }

    /// `None` if the executable has been stripped.
    pub fn is_in_interpreter(&self, address: usize) -> Option<bool> {
        let (table, mut known) = (self.table()?, self.in_interpreter.borrow_mut());
        let is_own = |name| table.mangled(name).is_some_and(|name| name.contains("imugi_interpreter"));
        Some(table.find(address).is_some_and(|(_, name)| *known.entry(name).or_insert_with(|| is_own(name))))
    }
}
