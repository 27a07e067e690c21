use super::*;

fn changed(path: &str, old: &str, new: &str) -> Vec<Target> {
    find(path, [old, new]).unwrap().changed
}

fn names(path: &str, old: &str, new: &str) -> Vec<String> {
    changed(path, old, new).into_iter().map(|it| it.name).collect()
}

fn applied(text: &str, edit: &Edit) -> String {
    [&text[..edit.range.start], &edit.text, &text[edit.range.end..]].concat()
}

/// Files in which every function returns 41, with the names of those functions.
#[rustfmt::skip]
const SAMPLES: [(&str, &str, &str); 13] = [
    ("a.rs", "a b c", "fn a() -> u8 { 41 }\nimpl X {\n    const fn b(&self) -> u8 {\n        #![allow(unused)]\n        // why\n        41\n    }\n}\ntrait T { fn d(); fn c() -> u8 { 41 } }\n"),
    ("a.py", "a b c", "def a(): return 41\nclass X:\n\t@cached\n\tasync def b(self):\n\t\t'''Doc.'''\n\t\t# why\n\t\treturn 41\ndef c():  # why\n  yield 41\ndef d(): ...\n"),
    ("a.js", "a b c constructor e exports.f g app.get('/x')", "function a() { 'use strict'; return 41 }\nconst b = x => ({ x: 41 });\nclass X extends Y {\n  c = () => 41;\n  constructor() {\n    super();\n    this.x = 41;\n  }\n  *e() { yield 41; }\n}\nexports.f = function () { return 41; };\nconst o = { g: async () => { return 41; } };\napp.get('/x', (req) => { req.send(41); });\n"),
    ("a.ts", "a b", "export function a<T>(x?: T): number { return 41; }\nabstract class X { abstract z(): void; private b(): number {\n  return 41;\n} }\n"),
    ("a.tsx", "A", "export const A = () => (\n  <b>{41}</b>\n);\n"),
    ("a.go", "A B", "package a\n\nfunc A() int { return 41 }\n\nfunc (x *X) B() (n int) { // why\n\treturn 41\n}\n"),
    ("A.java", "A b", "class A extends B {\n  A() {\n    super(41);\n  }\n  int b() { return 41; }\n  abstract int c();\n}\n"),
    ("a.c", "a b", "static int a(void) { return 41; }\nchar *b(int x)\n{\n\treturn at(41);\n}\n"),
    ("a.cpp", "a X::b", "struct X { int a() const { return 41; } X() = default; };\nint &X::b() {\n  return at(41);\n}\n"),
    ("A.cs", "A B C", "class A {\n  A() { x = 41; }\n  int B() => 41;\n  int C()\n  {\n    return 41;\n  }\n}\n"),
    ("a.rb", "a b c", "class X\n  def a(x)\n    41\n  rescue Y\n    0\n  end\n  def self.b = 41\n  def c; 41; end\nend\n"),
    ("a.php", "a b", "<?php\nfunction a() { return 41; }\nclass X {\n    public function b(): int\n    {\n        return 41;\n    }\n}\n"),
    ("a.sh", "a b c", "a() { echo 41; }\nfunction b {\n  echo 41\n}\nc() ( echo 41 )\n"),
];

#[test]
fn in_every_language_each_mutant_parses_and_changes_only_its_function() {
    // Each language has a thread, so that one's failure hides no other's.
    std::thread::scope(|scope| {
        for sample in SAMPLES {
            scope.spawn(move || check_mutants(sample));
        }
    });
}

fn check_mutants((path, functions, old): (&str, &str, &str)) {
    let (new, language) = (old.replace("41", "42"), Language::of(path, "").unwrap());
    assert_eq!(names(path, old, &new).join(" "), functions, "{path}");
    for target in changed(path, old, &new) {
        let [old_body, failing] =
            [&target.old_body, &target.failing_body].map(|it| it.as_ref().unwrap());
        for edit in [&old_body.edit, &old_body.control, &failing.edit, &failing.control] {
            let text = applied(&new, edit);
            assert!(!language.parse(&text).unwrap().root_node().has_error(), "{text}");
            assert_eq!(names(path, &new, &text), [&*target.name], "{text}");
        }
        let still_changed = names(path, old, &applied(&new, &old_body.edit));
        assert!(!still_changed.contains(&target.name), "{path} {}", target.name);
        let failure = &failing.edit.text;
        assert!(failure.contains(&target.marker) || failure.contains("trap"), "{failure}");
        let line = new.lines().nth(target.lines.start - 1).unwrap();
        assert!(line.contains(target.name.trim_end_matches(')')), "{line}");
    }
}

#[test]
fn comments_and_formatting_are_no_change() {
    #[rustfmt::skip]
    let cases = [
        ("a.rs", "fn a(x: u8) { m!(1, 2); f(|y| y + 1); match x { 1 => g(), _ => {} } }",
         "/// Doc.\nfn a(\n  x: u8,\n) {\n  // why\n  m!(1, /* b */ 2,);\n  f(|y| { y + 1 });\n  match x { 1 => { g() } _ => {}, }\n}"),
        ("a.py", "def a(x):\n  return f('a', x) + \\\n    1\n", "def a(x):\n    \"\"\"Doc.\"\"\"\n    return (f(\n        \"a\",\n        x,\n    ) + 1)  # why\n"),
        ("a.js", "const a = x => { return f('a', [1]) }", "const a = (x) => {\n  // why\n  return f(\"a\", [1,]);\n};"),
        ("a.go", "package a\nfunc A() { f(); g() }", "package a\nfunc A() {\n\tf()\n\t// why\n\tg()\n}\n"),
        ("a.sh", "a() { f x; g; }", "a() {\n  # why\n  f \\\n    x\n  g\n}\n"),
    ];
    for (path, old, new) in cases {
        assert_eq!(names(path, old, new), [""; 0], "{new}");
    }
}

#[test]
fn what_only_looks_like_formatting_is_a_change() {
    for (path, old, new) in [
        ("a.py", "def a():\n  if x:\n    f()\n  g()\n", "def a():\n  if x:\n    f()\n    g()\n"),
        ("a.py", "def a():\n  return 'a b\\n'\n", "def a():\n  return 'a  b\\n'\n"),
        ("a.py", "def a():\n  return (1)\n", "def a():\n  return (1,)\n"),
        ("a.js", "function a() { return (1 + 2) * 3 }", "function a() { return 1 + 2 * 3 }"),
        ("a.rs", "fn a() { f() }", "fn a() { f(); }"),
        ("a.rs", "fn a() { m!(\" \") }", "fn a() { m!(\"  \") }"),
        ("a.sh", "a() { echo '$x'; }", "a() { echo \"$x\"; }"),
    ] {
        assert_eq!(names(path, old, new), ["a"], "{new}");
    }
}

#[test]
fn inline_tests_are_left_out() {
    #[rustfmt::skip]
    let cases = [
        ("a.rs", "#[cfg(not(test))]\nfn a() {}\n#[cfg(all(unix, test))]\n// why\nmod tests { fn helper() {} }\n#[tokio::test]\nasync fn b() {}"),
        ("a.py", "def a(): pass\ndef test_b():\n  assert a()\nclass C(unittest.TestCase):\n  def setUp(self): pass\n"),
        ("a.ts", "function a() {}\nif (import.meta.vitest) { it('works', () => { a() }) }"),
        ("a.rs", "#[cfg(all(unix, any(feature = \"a\", test)))]\nfn a() {}\n#[cfg(all(not(miri), test))]\nfn b() {}"),
        ("a.js", "it.map(function a() {})"),
        ("A.java", "class A { void a() {} @Test public void b() {} }"),
        ("A.cs", "class A { void a() {} [Fact] public void B() {} }"),
        ("a.cpp", "void a() {}\nTEST(Suite, b) { a(); }"),
    ];
    for (path, new) in cases {
        assert_eq!(names(path, "", new), ["a"], "{new}");
    }
}

#[test]
fn namesakes_and_moves_keep_their_own_old_bodies() {
    let [a, b] = ["impl A { fn new() { 1 } }\n", "impl B { fn new() { 2 } }\n"];
    let (old, new) = ([a, b].concat(), [&b.replace('2', "3"), a].concat());
    let [target] = &changed("a.rs", &old, &new)[..] else { panic!() };
    assert_eq!(applied(&new, &target.old_body.as_ref().unwrap().edit), [b, a].concat());
}

#[test]
fn an_old_body_comes_with_todays_doctests_inner_functions_and_parameters() {
    let old = "import re\ndef a(x):\n  '>>> 1'\n  def b(): return 1\n  return re.sub(b())\n";
    let new = "def a(x, y):\n  '>>> 2'\n  def b(): return 2\n  return b()\n";
    let [outer, inner] = &changed("a.py", old, new)[..] else { panic!() };
    let restored = applied(new, &outer.old_body.as_ref().unwrap().edit);
    assert_eq!(restored, new.replace("return b()", "return re.sub(b())"));
    assert_eq!(outer.lost_names, ["re"]);
    assert_eq!((outer.novelty, inner.novelty, inner.depth), (Novelty::Signature, Novelty::Body, 1));
}

#[test]
fn a_changed_default_is_put_back() {
    let (old, new) = ("def a(x=1):\n  return x\n", "def a(x=2):\n  return x\n");
    assert_eq!(applied(new, &changed("a.py", old, new)[0].old_body.as_ref().unwrap().edit), old);
}

#[test]
fn a_whole_file_goes_back_only_with_todays_tests() {
    let reverted = |path, old, new| find(path, [old, new]).unwrap().revert.map(|it| it.text);
    let [old, new] = ["1", "2"].map(|n| format!("struct A{n};\n#[cfg(test)]\nmod t{n} {{}}\n"));
    assert_eq!(reverted("a.rs", &old, &new).unwrap(), "struct A1;\n\n#[cfg(test)]\nmod t2 {}\n");
    assert_eq!(reverted("a.rs", "fn a() {}", "/// ```\n/// a()\n/// ```\nfn a() { 1 }"), None);
    assert_eq!(reverted("a.py", "'>>> a()'\n1", "'>>> b()'\n1"), None);
    assert_eq!(reverted("a.py", "", "def test_a():\n  assert 1"), None);
}
