//! The abstract syntax tree, node for node as in CPython's `ast` module.

/// A source range. Lines count from one, and columns count UTF-8 bytes from zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub lineno: i32,
    pub col_offset: i32,
    pub end_lineno: i32,
    pub end_col_offset: i32,
}

impl Span {
    /// From the start of this range to the end of `last`.
    pub fn to(self, last: Span) -> Span {
        Span { end_lineno: last.end_lineno, end_col_offset: last.end_col_offset, ..self }
    }
}

/// The value of a `Constant`. The parser makes no negative numbers or containers, but trees built by hand may.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Literal<'a> {
    None,
    Ellipsis,
    Bool(bool),
    Int(i64),
    /// Two's complement, least significant byte first.
    BigInt(&'a [u8]),
    Float(f64),
    Complex(f64, f64),
    /// UTF-8, with surrogates encoded as by the `surrogatepass` error handler.
    Str(&'a [u8]),
    Bytes(&'a [u8]),
    Tuple(&'a [Literal<'a>]),
    FrozenSet(&'a [Literal<'a>]),
}

pub type ExprRef<'a> = &'a Expr<'a>;
pub type Exprs<'a> = &'a [ExprRef<'a>];
pub type Body<'a> = &'a [Stmt<'a>];

/// Passes the table of nodes to the macro `$callback`, so that conversions can be generated from it.
///
/// Each type is followed by its name in Python. Fields have Python's names and order.
#[macro_export]
macro_rules! ast_nodes {
    ($callback:ident) => {
        $callback! {
            plain {
                ExprContext "expr_context" { Load Store Del }
                BoolOperator "boolop" { And Or }
                Operator "operator" { Add Sub Mult MatMult Div Mod Pow LShift RShift BitOr BitXor BitAnd FloorDiv }
                UnaryOperator "unaryop" { Invert Not UAdd USub }
                CompareOperator "cmpop" { Eq NotEq Lt LtE Gt GtE Is IsNot In NotIn }
            }
            sums {
                Module "mod" {
                    Module { body: Body<'a>, type_ignores: &'a [TypeIgnore<'a>] }
                    Interactive { body: Body<'a> }
                    Expression { body: ExprRef<'a> }
                    FunctionType { argtypes: Exprs<'a>, returns: ExprRef<'a> }
                }
                TypeIgnore "type_ignore" {
                    TypeIgnore { lineno: i32, tag: &'a str }
                }
            }
            located_sums {
                Stmt StmtKind "stmt" {
                    FunctionDef {
                        name: &'a str, args: &'a Arguments<'a>, body: Body<'a>, decorator_list: Exprs<'a>,
                        returns: Option<ExprRef<'a>>, type_comment: Option<&'a str>, type_params: &'a [TypeParam<'a>]
                    }
                    AsyncFunctionDef {
                        name: &'a str, args: &'a Arguments<'a>, body: Body<'a>, decorator_list: Exprs<'a>,
                        returns: Option<ExprRef<'a>>, type_comment: Option<&'a str>, type_params: &'a [TypeParam<'a>]
                    }
                    ClassDef {
                        name: &'a str, bases: Exprs<'a>, keywords: &'a [Keyword<'a>], body: Body<'a>,
                        decorator_list: Exprs<'a>, type_params: &'a [TypeParam<'a>]
                    }
                    Return { value: Option<ExprRef<'a>> }
                    Delete { targets: Exprs<'a> }
                    Assign { targets: Exprs<'a>, value: ExprRef<'a>, type_comment: Option<&'a str> }
                    TypeAlias { name: ExprRef<'a>, type_params: &'a [TypeParam<'a>], value: ExprRef<'a> }
                    AugAssign { target: ExprRef<'a>, op: Operator, value: ExprRef<'a> }
                    AnnAssign { target: ExprRef<'a>, annotation: ExprRef<'a>, value: Option<ExprRef<'a>>, simple: i32 }
                    For {
                        target: ExprRef<'a>, iter: ExprRef<'a>, body: Body<'a>, orelse: Body<'a>,
                        type_comment: Option<&'a str>
                    }
                    AsyncFor {
                        target: ExprRef<'a>, iter: ExprRef<'a>, body: Body<'a>, orelse: Body<'a>,
                        type_comment: Option<&'a str>
                    }
                    While { test: ExprRef<'a>, body: Body<'a>, orelse: Body<'a> }
                    If { test: ExprRef<'a>, body: Body<'a>, orelse: Body<'a> }
                    With { items: &'a [WithItem<'a>], body: Body<'a>, type_comment: Option<&'a str> }
                    AsyncWith { items: &'a [WithItem<'a>], body: Body<'a>, type_comment: Option<&'a str> }
                    Match { subject: ExprRef<'a>, cases: &'a [MatchCase<'a>] }
                    Raise { exc: Option<ExprRef<'a>>, cause: Option<ExprRef<'a>> }
                    Try { body: Body<'a>, handlers: &'a [ExceptHandler<'a>], orelse: Body<'a>, finalbody: Body<'a> }
                    TryStar { body: Body<'a>, handlers: &'a [ExceptHandler<'a>], orelse: Body<'a>, finalbody: Body<'a> }
                    Assert { test: ExprRef<'a>, msg: Option<ExprRef<'a>> }
                    Import { names: &'a [Alias<'a>] }
                    ImportFrom { module: Option<&'a str>, names: &'a [Alias<'a>], level: Option<i32> }
                    Global { names: &'a [&'a str] }
                    Nonlocal { names: &'a [&'a str] }
                    Expr { value: ExprRef<'a> }
                    Pass
                    Break
                    Continue
                }
                Expr ExprKind "expr" {
                    BoolOp { op: BoolOperator, values: Exprs<'a> }
                    NamedExpr { target: ExprRef<'a>, value: ExprRef<'a> }
                    BinOp { left: ExprRef<'a>, op: Operator, right: ExprRef<'a> }
                    UnaryOp { op: UnaryOperator, operand: ExprRef<'a> }
                    Lambda { args: &'a Arguments<'a>, body: ExprRef<'a> }
                    IfExp { test: ExprRef<'a>, body: ExprRef<'a>, orelse: ExprRef<'a> }
                    Dict { keys: &'a [Option<ExprRef<'a>>], values: Exprs<'a> }
                    Set { elts: Exprs<'a> }
                    ListComp { elt: ExprRef<'a>, generators: &'a [Comprehension<'a>] }
                    SetComp { elt: ExprRef<'a>, generators: &'a [Comprehension<'a>] }
                    DictComp { key: ExprRef<'a>, value: ExprRef<'a>, generators: &'a [Comprehension<'a>] }
                    GeneratorExp { elt: ExprRef<'a>, generators: &'a [Comprehension<'a>] }
                    Await { value: ExprRef<'a> }
                    Yield { value: Option<ExprRef<'a>> }
                    YieldFrom { value: ExprRef<'a> }
                    Compare { left: ExprRef<'a>, ops: &'a [CompareOperator], comparators: Exprs<'a> }
                    Call { func: ExprRef<'a>, args: Exprs<'a>, keywords: &'a [Keyword<'a>] }
                    FormattedValue { value: ExprRef<'a>, conversion: i32, format_spec: Option<ExprRef<'a>> }
                    Interpolation {
                        value: ExprRef<'a>, str: Literal<'a>, conversion: i32, format_spec: Option<ExprRef<'a>>
                    }
                    JoinedStr { values: Exprs<'a> }
                    TemplateStr { values: Exprs<'a> }
                    Constant { value: Literal<'a>, kind: Option<&'a str> }
                    Attribute { value: ExprRef<'a>, attr: &'a str, ctx: ExprContext }
                    Subscript { value: ExprRef<'a>, slice: ExprRef<'a>, ctx: ExprContext }
                    Starred { value: ExprRef<'a>, ctx: ExprContext }
                    Name { id: &'a str, ctx: ExprContext }
                    List { elts: Exprs<'a>, ctx: ExprContext }
                    Tuple { elts: Exprs<'a>, ctx: ExprContext }
                    Slice { lower: Option<ExprRef<'a>>, upper: Option<ExprRef<'a>>, step: Option<ExprRef<'a>> }
                }
                ExceptHandler ExceptHandlerKind "excepthandler" {
                    ExceptHandler { r#type: Option<ExprRef<'a>>, name: Option<&'a str>, body: Body<'a> }
                }
                Pattern PatternKind "pattern" {
                    MatchValue { value: ExprRef<'a> }
                    MatchSingleton { value: Literal<'a> }
                    MatchSequence { patterns: &'a [Pattern<'a>] }
                    MatchMapping { keys: Exprs<'a>, patterns: &'a [Pattern<'a>], rest: Option<&'a str> }
                    MatchClass {
                        cls: ExprRef<'a>, patterns: &'a [Pattern<'a>], kwd_attrs: &'a [&'a str],
                        kwd_patterns: &'a [Pattern<'a>]
                    }
                    MatchStar { name: Option<&'a str> }
                    MatchAs { pattern: Option<&'a Pattern<'a>>, name: Option<&'a str> }
                    MatchOr { patterns: &'a [Pattern<'a>] }
                }
                TypeParam TypeParamKind "type_param" {
                    TypeVar { name: &'a str, bound: Option<ExprRef<'a>>, default_value: Option<ExprRef<'a>> }
                    ParamSpec { name: &'a str, default_value: Option<ExprRef<'a>> }
                    TypeVarTuple { name: &'a str, default_value: Option<ExprRef<'a>> }
                }
            }
            products {
                Comprehension "comprehension" { target: ExprRef<'a>, iter: ExprRef<'a>, ifs: Exprs<'a>, is_async: i32 }
                Arguments "arguments" {
                    posonlyargs: &'a [Arg<'a>], args: &'a [Arg<'a>], vararg: Option<&'a Arg<'a>>,
                    kwonlyargs: &'a [Arg<'a>], kw_defaults: &'a [Option<ExprRef<'a>>], kwarg: Option<&'a Arg<'a>>,
                    defaults: Exprs<'a>
                }
                WithItem "withitem" { context_expr: ExprRef<'a>, optional_vars: Option<ExprRef<'a>> }
                MatchCase "match_case" { pattern: Pattern<'a>, guard: Option<ExprRef<'a>>, body: Body<'a> }
            }
            located_products {
                Arg "arg" { arg: &'a str, annotation: Option<ExprRef<'a>>, type_comment: Option<&'a str> }
                Keyword "keyword" { arg: Option<&'a str>, value: ExprRef<'a> }
                Alias "alias" { name: &'a str, asname: Option<&'a str> }
            }
        }
    };
}

macro_rules! declare_nodes {
    (
        plain { $($plain:ident $_p:literal { $($member:ident)* })* }
        sums { $($sum:ident $_s:literal { $($case:ident $case_fields:tt)* })* }
        located_sums { $($node:ident $kind:ident $_n:literal { $($variant:ident $({ $($fields:tt)* })?)* })* }
        products { $($product:ident $_r:literal { $($field:ident: $type:ty),* })* }
        located_products { $($located:ident $_l:literal { $($located_field:ident: $located_type:ty),* })* }
    ) => {
        $(
            #[derive(Clone, Copy, Debug, PartialEq, Eq)]
            pub enum $plain { $($member),* }
        )*
        $(
            #[derive(Clone, Copy, Debug)]
            pub enum $sum<'a> { $($case $case_fields),* }
        )*
        $(
            #[derive(Clone, Copy, Debug)]
            pub struct $node<'a> { pub kind: $kind<'a>, pub span: Span }

            #[derive(Clone, Copy, Debug)]
            pub enum $kind<'a> { $($variant $({ $($fields)* })?),* }
        )*
        $(
            #[derive(Clone, Copy, Debug)]
            pub struct $product<'a> { $(pub $field: $type),* }
        )*
        $(
            #[derive(Clone, Copy, Debug)]
            pub struct $located<'a> { $(pub $located_field: $located_type,)* pub span: Span }
        )*
    };
}

ast_nodes!(declare_nodes);

impl Expr<'_> {
    pub fn is_starred(&self) -> bool {
        matches!(self.kind, ExprKind::Starred { .. })
    }

    /// What error messages call this kind of expression.
    pub fn description(&self) -> &'static str {
        use ExprKind::*;
        match self.kind {
            Attribute { .. } => "attribute",
            Subscript { .. } => "subscript",
            Starred { .. } => "starred",
            Name { .. } => "name",
            List { .. } => "list",
            Tuple { .. } => "tuple",
            Lambda { .. } => "lambda",
            Call { .. } => "function call",
            BoolOp { .. } | BinOp { .. } | UnaryOp { .. } => "expression",
            GeneratorExp { .. } => "generator expression",
            Yield { .. } | YieldFrom { .. } => "yield expression",
            Await { .. } => "await expression",
            ListComp { .. } => "list comprehension",
            SetComp { .. } => "set comprehension",
            DictComp { .. } => "dict comprehension",
            Dict { .. } => "dict literal",
            Set { .. } => "set display",
            JoinedStr { .. } | FormattedValue { .. } => "f-string expression",
            TemplateStr { .. } | Interpolation { .. } => "t-string expression",
            Constant { value: Literal::None, .. } => "None",
            Constant { value: Literal::Bool(false), .. } => "False",
            Constant { value: Literal::Bool(true), .. } => "True",
            Constant { value: Literal::Ellipsis, .. } => "ellipsis",
            Constant { .. } => "literal",
            Compare { .. } => "comparison",
            IfExp { .. } => "conditional expression",
            NamedExpr { .. } => "named expression",
            Slice { .. } => "slice",
        }
    }
}

impl<'a> Arguments<'a> {
    /// Every parameter, in source order.
    pub fn all(&self) -> impl Iterator<Item = &'a Arg<'a>> + use<'a> {
        self.posonlyargs.iter().chain(self.args).chain(self.vararg).chain(self.kwonlyargs).chain(self.kwarg)
    }
}

impl<'a> TypeParam<'a> {
    pub fn name(&self) -> &'a str {
        use TypeParamKind::*;
        let (TypeVar { name, .. } | ParamSpec { name, .. } | TypeVarTuple { name, .. }) = self.kind;
        name
    }

    pub fn default_value(&self) -> Option<ExprRef<'a>> {
        use TypeParamKind::*;
        let (TypeVar { default_value, .. } | ParamSpec { default_value, .. } | TypeVarTuple { default_value, .. }) =
            self.kind;
        default_value
    }
}

/// The string that opens a body, if any.
pub fn docstring<'a>(body: Body<'a>) -> Option<(&'a [u8], Span)> {
    match body.first()?.kind {
        StmtKind::Expr { value: &Expr { kind: ExprKind::Constant { value: Literal::Str(text), .. }, span } } => {
            Some((text, span))
        }
        _ => None,
    }
}
