//! Names the executable's own functions, from its symbol table. It is linked at a fixed address.

use std::cell::RefCell;
use std::fs::File;
use std::os::fd::AsRawFd;
use std::sync::LazyLock;

use hashbrown::HashMap;
use object::read::StringTable;
use object::read::elf::FileHeader;
use object::{Endianness, elf};

/// The executable is mapped, so only the parts that are searched are read.
struct Table {
    symbols: &'static [elf::Sym64<Endianness>],
    names: StringTable<'static>,
}

#[derive(Default)]
pub struct Symbols {
    in_interpreter: RefCell<HashMap<usize, bool>>,
}

static TABLE: LazyLock<Option<Table>> = LazyLock::new(|| {
    let file = File::open("/proc/self/exe").ok()?;
    let size = file.metadata().ok()?.len() as usize;
    // SAFETY: the mapping is never removed, and the kernel lets nothing write to a running executable.
    let data: &[u8] = unsafe {
        let start = libc::mmap(std::ptr::null_mut(), size, libc::PROT_READ, libc::MAP_PRIVATE, file.as_raw_fd(), 0);
        (start != libc::MAP_FAILED).then(|| std::slice::from_raw_parts(start.cast(), size))?
    };
    let header = elf::FileHeader64::<Endianness>::parse(data).ok()?;
    let endian = header.endian().ok()?;
    let table = header.sections(endian, data).ok()?.symbols(endian, data, elf::SHT_SYMTAB).ok()?;
    (!table.is_empty()).then(|| Table { symbols: table.symbols(), names: table.strings() })
});

impl Table {
    /// The start and the mangled name of the function that an address is in. Too few are asked for to pay for sorting.
    fn find(&self, address: usize) -> Option<(usize, &str)> {
        let endian = Endianness::default();
        let symbol = self.symbols.iter().find(|symbol| {
            (address as u64).wrapping_sub(symbol.st_value.get(endian)) < symbol.st_size.get(endian)
                && symbol.st_type() == elf::STT_FUNC
        })?;
        let name = str::from_utf8(self.names.get(symbol.st_name.get(endian)).ok()?).ok()?;
        Some((symbol.st_value.get(endian) as usize, name))
    }
}

impl Symbols {
    /// The function that starts at an address.
    pub fn function_name(&self, address: usize) -> Option<String> {
        let (_, name) = TABLE.as_ref()?.find(address).filter(|&(start, _)| start == address)?;
        Some(format!("{:#}", rustc_demangle::demangle(name)).replace("imugi_", ""))
    }

    /// `None` if the executable has been stripped.
    pub fn is_in_interpreter(&self, address: usize) -> Option<bool> {
        let table = TABLE.as_ref()?;
        let is_own = || table.find(address).is_some_and(|(_, name)| name.contains("imugi_interpreter"));
        Some(*self.in_interpreter.borrow_mut().entry(address).or_insert_with(is_own))
    }
}
