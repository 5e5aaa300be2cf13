import ctypes as c
import errno
import pickle
import threading

libc, libm = c.CDLL("libc.so.6", use_errno=True), c.CDLL("libm.so.6")


def declare(function, result, *parameters):
    function.restype, function.argtypes = result, parameters
    return function


class Quotient(c.Structure):
    _fields_ = [("whole", c.c_long), ("rest", c.c_long)]


class Header(c.BigEndianStructure):
    _fields_ = [("version", c.c_uint8, 4), ("length", c.c_uint8, 4), ("port", c.c_uint16), ("name", c.c_char * 4)]


class Node(c.Structure):
    pass


Node._fields_ = [("text", c.c_char_p), ("next", c.POINTER(Node))]

text = c.create_string_buffer(40)
print(libc.snprintf(text, 40, b"%s %d %.1f %ls", b"a", -2, c.c_double(3), "four"), text.value)
print(declare(libm.powl, c.c_longdouble, c.c_longdouble, c.c_longdouble)(2, 0.5))
print(declare(libm.csqrt, c.c_double_complex, c.c_double_complex)(-4))
quotient = declare(libc.ldiv, Quotient, c.c_long, c.c_long)(17, 5)
print(quotient.whole, quotient.rest, pickle.loads(pickle.dumps(quotient)).rest, memoryview(quotient).format)
print(libc.open(b"/nonexistent", 0), errno.errorcode[c.get_errno()])

split = c.CFUNCTYPE(c.c_double, c.c_double, c.POINTER(c.c_int))(("frexp", libm), ((1, "x", 8.0), (2, "exponent")))
print(split(), split(x=100))
try:
    declare(libc.strlen, c.c_size_t, c.c_char_p)("text")
except c.ArgumentError as error:
    print(error)

numbers = (c.c_int * 5)(5, 1, 4, 2, 3)
compare = c.CFUNCTYPE(c.c_int, c.POINTER(c.c_int), c.POINTER(c.c_int))(lambda left, right: left[0] - right[0])
libc.qsort(numbers, len(numbers), c.sizeof(c.c_int), compare)
print(numbers[:], c.cast(numbers, c.POINTER(c.c_short))[2:7:2], numbers[-1])

# A thread that the C library starts can call back too.
routine = c.CFUNCTYPE(c.c_void_p, c.c_void_p)(lambda number: number + (threading.get_ident() != main))
main, thread, result = threading.get_ident(), c.c_ulong(), c.c_void_p()
libc.pthread_create(c.byref(thread), None, routine, c.c_void_p(41))
print(libc.pthread_join(thread, c.byref(result)), result.value)

memory = bytearray(8)
header = Header.from_buffer(memory)
header.version, header.length, header.port, header.name = 4, 21, 443, b"ab"
print(memory, header.length, Header.port)

first = Node(b"%d" % 1, c.pointer(Node(b"%d" % 2)))
garbage = [b"%d" % number for number in range(1000)]
print(first.text, first.next[0].text, bool(first.next.contents.next), c.c_byte(200), c.c_wchar_p("한").value)
