//! `termios`: the settings of terminals.

use imugi_core::{Bytes, IntoValue, List, Module, Result, Value, Vm, exc, function, functions};
use system::{Base, Constants, Descriptor, ErrorClass, Plain, add_constants};

const CONSTANTS: Constants = constants!(
    B0 B1000000 B110 B115200 B1152000 B1200 B134 B150 B1500000 B1800 B19200 B200 B2000000 B230400 B2400 B2500000 B300
    B3000000 B3500000 B38400 B4000000 B460800 B4800 B50 B500000 B57600 B576000 B600 B75 B921600 B9600 BRKINT BS0 BS1
    BSDLY CBAUD CBAUDEX CDSUSP = 25 CEOF = 4 CEOL = 0 CEOT = 4 CERASE = 127 CFLUSH = 15 CIBAUD CINTR = 3 CKILL = 21
    CLNEXT = 22 CLOCAL CQUIT = 28 CR0 CR1 CR2 CR3 CRDLY CREAD CRPRNT = 18 CRTSCTS = 0x80000000 CS5 CS6 CS7 CS8 CSIZE
    CSTART = 17 CSTOP = 19 CSTOPB CSUSP = 26 CWERASE = 23 ECHO ECHOCTL ECHOE ECHOK ECHOKE ECHONL ECHOPRT EXTA EXTB
    EXTPROC FF0 FF1 FFDLY FIOASYNC FIOCLEX FIONBIO FIONCLEX FIONREAD FLUSHO HUPCL ICANON ICRNL IEXTEN IGNBRK IGNCR
    IGNPAR IMAXBEL INLCR INPCK IOCSIZE_MASK = 0x3fff0000 IOCSIZE_SHIFT = 16 ISIG ISTRIP IUCLC IUTF8 IXANY IXOFF IXON
    NCC = 8 NCCS NL0 NL1 NLDLY NOFLSH N_MOUSE = 2 N_PPP = 3 N_SLIP = 1 N_STRIP = 4 N_TTY = 0 OCRNL OFDEL OFILL OLCUC
    ONLCR ONLRET ONOCR OPOST PARENB PARMRK PARODD PENDIN TAB0 TAB1 TAB2 TAB3 TABDLY TCFLSH TCGETA TCGETS TCIFLUSH TCIOFF
    TCIOFLUSH TCION TCOFLUSH TCOOFF TCOON TCSADRAIN TCSAFLUSH TCSANOW TCSBRK TCSBRKP TCSETA TCSETAF TCSETAW TCSETS
    TCSETSF TCSETSW TCXONC TIOCCONS TIOCEXCL TIOCGETD TIOCGICOUNT TIOCGLCKTRMIOS TIOCGPGRP TIOCGSERIAL TIOCGSOFTCAR
    TIOCGWINSZ TIOCINQ TIOCLINUX TIOCMBIC TIOCMBIS TIOCMGET TIOCMIWAIT TIOCMSET TIOCM_CAR TIOCM_CD TIOCM_CTS TIOCM_DSR
    TIOCM_DTR TIOCM_LE TIOCM_RI TIOCM_RNG TIOCM_RTS TIOCM_SR TIOCM_ST TIOCNOTTY TIOCNXCL TIOCOUTQ TIOCPKT
    TIOCPKT_DATA = 0 TIOCPKT_DOSTOP = 32 TIOCPKT_FLUSHREAD = 1 TIOCPKT_FLUSHWRITE = 2 TIOCPKT_NOSTOP = 16
    TIOCPKT_START = 8 TIOCPKT_STOP = 4 TIOCSCTTY TIOCSERCONFIG TIOCSERGETLSR TIOCSERGETMULTI TIOCSERGSTRUCT TIOCSERGWILD
    TIOCSERSETMULTI TIOCSERSWILD TIOCSER_TEMT = 1 TIOCSETD TIOCSLCKTRMIOS TIOCSPGRP TIOCSSERIAL TIOCSSOFTCAR TIOCSTI
    TIOCSWINSZ TOSTOP VDISCARD VEOF VEOL VEOL2 VERASE VINTR VKILL VLNEXT VMIN VQUIT VREPRINT VSTART VSTOP VSUSP VSWTC
    VSWTCH = 7 VT0 VT1 VTDLY VTIME VWERASE XCASE XTABS _POSIX_VDISABLE
);

static ERROR: ErrorClass = ErrorClass { name: "termios.error", bases: &[Base::Builtin(&exc::Exception)] };

pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    module.add_functions(vm, functions![tcgetattr, tcsetattr, tcgetwinsize, tcsetwinsize]);
    module.add_functions(vm, functions![tcsendbreak, tcdrain, tcflush, tcflow]);
    ERROR.add_to(vm, module)?;
    add_constants(vm, module, CONSTANTS)
}

macro_rules! terminal {
    ($vm:expr, $function:ident $arguments:tt) => {
        $vm.unlocked(|| attempt!($function $arguments)).map(drop).map_err(|error| ERROR.raise_errno($vm, &error))
    };
}

fn settings(vm: &Vm, fd: Descriptor) -> Result<libc::termios> {
    let mut settings = libc::termios::zeroed();
    terminal!(vm, tcgetattr(fd.0, &raw mut settings)).map(|()| settings)
}

/// Returns [iflag, oflag, cflag, lflag, ispeed, ospeed, cc].
#[function]
fn tcgetattr(vm: &Vm, fd: Descriptor) -> Result<Vec<Value>> {
    let settings = settings(vm, fd)?;
    let characters = settings.c_cc.iter().enumerate().map(|(index, &character)| match index {
        libc::VMIN | libc::VTIME if settings.c_lflag & libc::ICANON == 0 => character.into(),
        _ => Bytes::new(vm, &[character]).into(),
    });
    // SAFETY: the pointers are to the settings.
    let (input, output) = unsafe { (libc::cfgetispeed(&settings), libc::cfgetospeed(&settings)) };
    let numbers = [settings.c_iflag, settings.c_oflag, settings.c_cflag, settings.c_lflag, input, output];
    Ok(numbers.map(Value::from).into_iter().chain([characters.collect::<Vec<Value>>().into_result(vm)?]).collect())
}

/// Changes a terminal's settings to ones like those that tcgetattr returns.
#[function]
fn tcsetattr(vm: &Vm, fd: Descriptor, when: i32, attributes: &Value) -> Result<()> {
    let Some([numbers @ .., characters]) =
        attributes.downcast::<List>().and_then(|list| <[_; 7]>::try_from(list.to_vec()).ok())
    else {
        return Err(vm.type_error("tcsetattr, arg 3: must be 7 element list"));
    };
    let number = |value: &Value| vm.to_bounded(value, i64::MIN.into(), i64::MAX.into(), "long").map(|n| n as u32);
    let (mut new, mut parsed) = (settings(vm, fd)?, [0; 6]);
    for (parsed, value) in parsed.iter_mut().zip(&numbers) {
        *parsed = number(value)?;
    }
    let [.., input, output] = parsed;
    [new.c_iflag, new.c_oflag, new.c_cflag, new.c_lflag, ..] = parsed;
    let characters = characters.downcast::<List>().filter(|list| list.len() == libc::NCCS);
    let characters = characters.ok_or_else(|| vm.type_error("tcsetattr: attributes[6] must be 32 element list"))?;
    for (slot, character) in new.c_cc.iter_mut().zip(characters.iter()) {
        *slot = match character.downcast().map(Bytes::as_slice) {
            Some(&[byte]) => byte,
            None if character.is_int() => number(&character)? as u8,
            _ => return Err(vm.type_error("tcsetattr: elements of attributes must be characters or integers")),
        };
    }
    terminal!(vm, cfsetispeed(&raw mut new, input))?;
    terminal!(vm, cfsetospeed(&raw mut new, output))?;
    terminal!(vm, tcsetattr(fd.0, when, &raw const new))
}

fn window(vm: &Vm, fd: Descriptor) -> Result<libc::winsize> {
    let mut size = libc::winsize::zeroed();
    terminal!(vm, ioctl(fd.0, libc::TIOCGWINSZ, &raw mut size)).map(|()| size)
}

/// A terminal's rows and columns.
#[function]
fn tcgetwinsize(vm: &Vm, fd: Descriptor) -> Result<(u32, u32)> {
    window(vm, fd).map(|size| (size.ws_row.into(), size.ws_col.into()))
}

/// Sets a terminal's rows and columns.
#[function]
fn tcsetwinsize(vm: &Vm, fd: Descriptor, winsize: &Value) -> Result<()> {
    if !vm.is_sequence(winsize) || vm.len(winsize)? != 2 {
        return Err(vm.type_error("tcsetwinsize, arg 2: must be a two-item sequence"));
    }
    let part = |index: i32| {
        let number = vm.to_clamped_index(&vm.get_item(winsize, &index.into())?)?;
        u16::try_from(number).map_err(|_| vm.overflow_error("winsize value(s) out of range."))
    };
    let size = libc::winsize { ws_row: part(0)?, ws_col: part(1)?, ..window(vm, fd)? };
    terminal!(vm, ioctl(fd.0, libc::TIOCSWINSZ, &raw const size))
}

/// Sends a break.
#[function]
fn tcsendbreak(vm: &Vm, fd: Descriptor, duration: i32) -> Result<()> {
    terminal!(vm, tcsendbreak(fd.0, duration))
}

/// Waits until all output has been sent.
#[function]
fn tcdrain(vm: &Vm, fd: Descriptor) -> Result<()> {
    terminal!(vm, tcdrain(fd.0))
}

/// Discards the input or output that is queued.
#[function]
fn tcflush(vm: &Vm, fd: Descriptor, queue: i32) -> Result<()> {
    terminal!(vm, tcflush(fd.0, queue))
}

/// Suspends or resumes input or output.
#[function]
fn tcflow(vm: &Vm, fd: Descriptor, action: i32) -> Result<()> {
    terminal!(vm, tcflow(fd.0, action))
}
