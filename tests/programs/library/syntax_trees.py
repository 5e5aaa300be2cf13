import ast
import io
import tokenize

source = "def f(a, /, *b, c=1.5):\n    match a:\n        case [x, *_]: return f'{x!r:>{c}}é', b, 2**70\n"
tree = ast.parse(source)
print(ast.dump(tree), repr(tree), ast.unparse(tree), sep="\n")
exec(compile(tree, "<tree>", "exec"))
print(globals()["f"](["a"], c=5))
print(ast.dump(ast.parse("é + 1", mode="eval"), include_attributes=True), ast.literal_eval("{1: (-2, b'x')}"))
print(ast.Call.__doc__, ast.Dict._field_types, ast.Name("x"), ast.Return().value)

for body in (ast.Name("x", ast.Store()), ast.Constant([]), ast.BoolOp(ast.And(), []), ast.Pass()):
    try:
        compile(ast.fix_missing_locations(ast.Expression(body)), "<tree>", "eval")
    except Exception as error:
        print(repr(error))

for text in ("if é:\r\n  x = '''a\nb''' # c\n\n  f'{y}z'", "# c", "(1,\n", "'a\n"):
    try:
        for token in tokenize.generate_tokens(io.StringIO(text, newline="").readline):
            print(tokenize.tok_name[token.exact_type], *map(repr, token[1:]))
    except tokenize.TokenError as error:
        print(error)
