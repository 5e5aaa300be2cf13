//! `_uuid`: time-based UUIDs (RFC 9562, version 1).

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::SystemTime;

use imugi_core::{Module, Result, Vm, function, functions};

/// From 15 October 1582 to the epoch, in the format's ticks of 100 ns.
const EPOCH: u64 = 0x01b2_1dd2_1381_4000;

static LAST_TIME: AtomicU64 = AtomicU64::new(0);

pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    module.add_functions(vm, functions![generate_time_safe]);
    module.add(vm, "has_uuid_generate_time_safe", 1)?;
    module.add(vm, "has_stable_extractable_node", 0)
}

/// The hardware address of a network interface, or else a random one.
struct Node(u64);

impl Default for Node {
    fn default() -> Node {
        let interfaces = std::fs::read_dir("/sys/class/net").into_iter().flatten().flatten();
        let addresses =
            interfaces.filter_map(|interface| std::fs::read_to_string(interface.path().join("address")).ok());
        let addresses = addresses.filter_map(|address| u64::from_str_radix(&address.trim().replace(':', ""), 16).ok());
        // An address that the maker assigned is better than a local one. A random one is marked as multicast.
        let best =
            addresses.filter(|address| (1..1 << 48).contains(address)).min_by_key(|&node| (node >> 41 & 1, node));
        Node(best.unwrap_or_else(|| random() >> 16 | 1 << 40))
    }
}

fn random() -> u64 {
    let mut number = 0_u64;
    _ = attempt!(getrandom((&raw mut number).cast(), size_of::<u64>(), 0));
    number
}

/// Returns a UUID's bytes, and -1 to say that no daemon kept other processes from making the same one.
#[function]
fn generate_time_safe(vm: &Vm) -> (Vec<u8>, i32) {
    let now = EPOCH + (SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() / 100) as u64;
    let advance = |last: u64| now.max(last + 1);
    let time = advance(LAST_TIME.update(SeqCst, SeqCst, advance));
    let high = time << 32 | (time >> 32 & 0xffff) << 16 | 0x1000 | time >> 48 & 0xfff;
    let low = 1 << 63 | random() >> 50 << 48 | vm.state::<Node>().0;
    ([high, low].map(u64::to_be_bytes).concat(), -1)
}
