//! `_socket`, for the IPv4, IPv6 and Unix families.

mod address;
mod names;
mod object;

use std::cell::OnceCell;

use imugi_core::{Dict, Module, Object, Result, Str, Tuple, Type, Value, Vm, exc, name};

static CONSTANTS: &[(&str, i64)] = &constants!(
    AF_UNSPEC AF_INET AF_INET6 AF_UNIX SOCK_STREAM SOCK_DGRAM SOCK_RAW SOCK_RDM SOCK_SEQPACKET SOCK_CLOEXEC SOCK_NONBLOCK
    SOL_SOCKET SOL_IP SOL_TCP SOL_UDP SOMAXCONN SO_DEBUG SO_ACCEPTCONN SO_REUSEADDR SO_REUSEPORT SO_KEEPALIVE
    SO_DONTROUTE SO_BROADCAST SO_LINGER SO_OOBINLINE SO_SNDBUF SO_RCVBUF SO_SNDLOWAT SO_RCVLOWAT SO_SNDTIMEO SO_RCVTIMEO
    SO_ERROR SO_TYPE SO_DOMAIN SO_PROTOCOL SO_PEERCRED SO_PASSCRED SO_BINDTODEVICE SO_PRIORITY SO_MARK MSG_OOB MSG_PEEK
    MSG_DONTROUTE MSG_DONTWAIT MSG_EOR MSG_TRUNC MSG_CTRUNC MSG_WAITALL MSG_NOSIGNAL MSG_MORE IPPROTO_IP IPPROTO_ICMP
    IPPROTO_TCP IPPROTO_UDP IPPROTO_IPV6 IPPROTO_ICMPV6 IPPROTO_SCTP IPPROTO_RAW INADDR_ANY INADDR_BROADCAST
    INADDR_LOOPBACK IP_TOS IP_TTL IP_MULTICAST_IF IP_MULTICAST_TTL IP_MULTICAST_LOOP IP_ADD_MEMBERSHIP
    IP_DROP_MEMBERSHIP IPV6_V6ONLY IPV6_UNICAST_HOPS IPV6_MULTICAST_IF IPV6_MULTICAST_HOPS IPV6_MULTICAST_LOOP
    TCP_NODELAY TCP_MAXSEG TCP_CORK TCP_KEEPIDLE TCP_KEEPINTVL TCP_KEEPCNT TCP_QUICKACK TCP_USER_TIMEOUT AI_PASSIVE
    AI_CANONNAME AI_NUMERICHOST AI_NUMERICSERV AI_ALL AI_ADDRCONFIG AI_V4MAPPED NI_NUMERICHOST NI_NUMERICSERV NI_NOFQDN
    NI_NAMEREQD NI_DGRAM NI_MAXHOST EAI_AGAIN EAI_BADFLAGS EAI_FAIL EAI_FAMILY EAI_MEMORY EAI_NODATA EAI_NONAME
    EAI_OVERFLOW EAI_SERVICE EAI_SOCKTYPE EAI_SYSTEM SHUT_RD SHUT_WR SHUT_RDWR
);

#[derive(Default)]
struct ErrorClasses([OnceCell<Value>; 2]);

/// The subclasses of `OSError` for failed look-ups.
#[derive(Clone, Copy)]
enum LookupError {
    AddressInfo,
    Host,
}

impl LookupError {
    fn name(self) -> &'static str {
        ["gaierror", "herror"][self as usize]
    }

    fn class(self, vm: &Vm) -> Result<Value> {
        let cell = &vm.state::<ErrorClasses>().0[self as usize];
        if let Some(class) = cell.get() {
            return Ok(class.clone());
        }
        let (namespace, bases) = (Dict::new(vm), Tuple::new(vm, [exc::OSError.ready().into()]));
        namespace.set_str(name!("__module__"), name!("socket").into());
        let class =
            vm.call(&Type::type_object().into(), &[Str::intern(self.name()).into(), bases.into(), namespace.into()])?;
        Ok(cell.get_or_init(|| class).clone())
    }
}

pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    for natives in [object::FUNCTIONS, address::FUNCTIONS, names::FUNCTIONS] {
        module.add_functions(vm, natives);
    }
    for error in [LookupError::AddressInfo, LookupError::Host] {
        module.add(vm, error.name(), error.class(vm)?)?;
    }
    module.add_type(vm, object::Socket::type_object());
    module.add(vm, "SocketType", object::Socket::type_object())?;
    module.add(vm, "error", exc::OSError.ready())?;
    module.add(vm, "timeout", exc::TimeoutError.ready())?;
    module.add(vm, "has_ipv6", true)?;
    CONSTANTS.iter().try_for_each(|&(name, value)| module.add(vm, name, value))
}
