import io
import xml.etree.ElementTree as ET
from xml.dom import minidom
from xml.parsers import expat

DOCUMENT = """<?xml version="1.0" encoding="{}"?>\r
<!DOCTYPE r [<!ENTITY e "x<b a='&f;'/>"><!ENTITY f "v\tw"><!ATTLIST r d NMTOKENS " a  b "><!ELEMENT r (a|b+)*>]>
<r xmlns="u" xmlns:p="w" p:a="1&amp;\n2">é\r\n&e;<p:c/><![CDATA[<&]]><!--c--><?pi d?>&#x41;</r>"""


def events(chunks):
    parser, found = expat.ParserCreate(namespace_separator="|"), []
    for name in dir(parser):
        if name.endswith("Handler") and name != "DefaultHandler":
            setattr(parser, name, lambda *args, name=name: found.append((name[:-7], *args)) or 1)
    for chunk in chunks:
        parser.Parse(chunk)
    parser.Parse(b"", True)
    return found


print(*map(ascii, events([DOCUMENT.format("utf-8").encode()])), sep="\n")
for encoding in ["utf-8", "utf-16", "cp1252"]:
    data = DOCUMENT.format(encoding).encode(encoding)
    parser = ET.XMLParser()
    for index in range(len(data)):
        parser.feed(data[index : index + 1])
    print(ET.tostring(parser.close()))
print(ascii(minidom.parseString(DOCUMENT.format("utf-8")).documentElement.toxml()))

root = ET.XML("<a>1<b k='v'>2<c/>3</b>4<b/></a>")
print(list(root.itertext()), [each.tag for each in root.iter()], root.find("b").attrib, len(root.findall(".//b")))
del root[::2]
print(ET.tostring(root), [(event, each.tag) for event, each in ET.iterparse(io.StringIO("<a><b/></a>"), ["start", "end"])])

laughs = "".join(f'<!ENTITY e{level + 1} "{f"&e{level};" * 10}">' for level in range(9))
for text in [
    "",
    "<a>\n<b></a>",
    "<a b='1' b='2'/>",
    "<a/><b/>",
    "<p:a/>",
    "<a>&missing;</a>",
    "<a>&#0;</a>",
    '<!DOCTYPE a [<!ENTITY e "&e;">]><a>&e;</a>',
    '<!DOCTYPE a [<!ENTITY e SYSTEM "file">]><a>&e;</a>',
    f'<!DOCTYPE a [<!ENTITY e0 "{"ha" * 500}">{laughs}]><a>&e9;</a>',
]:
    try:
        ET.XML(text)
    except ET.ParseError as error:
        print(error.code, error)

FILES = {
    "dtd": b'<!ENTITY % on "INCLUDE"><!ENTITY % v SYSTEM "v"><![%on;[<!ENTITY w "%v;&#13;">]]><!ENTITY x SYSTEM "x">',
    "v": b"value",
    "x": b'<?xml encoding="latin-1"?>\xe9&w;',
}


def reading_entities(parser):
    parser.CharacterDataHandler = lambda text: print(ascii(text))
    parser.ExternalEntityRefHandler = lambda context, base, system, public: reading_entities(
        parser.ExternalEntityParserCreate(context)
    ).Parse(FILES[system], True)
    return parser


parser = reading_entities(expat.ParserCreate())
parser.SetParamEntityParsing(expat.XML_PARAM_ENTITY_PARSING_ALWAYS)
parser.Parse(b'<!DOCTYPE a SYSTEM "dtd"><a>&x;</a>', True)
