package outline

import (
	"context"
	"fmt"
	"strings"
	"testing"
)

func TestOutlines(t *testing.T) {
	for _, c := range []struct{ name, text, want string }{
		{"a.go", "package a\ntype L[T any] struct {\n\tn int\n}\nfunc (l *L[T]) Len() {\n}\nconst A, B = 1, 2\nfunc broken( {",
			"struct L 2-4; field L.n 3-3; method L.Len 5-6; constant A 7-7; constant B 7-7; function broken 8-8"},
		{"a.py", "X = 1\r\nclass A:\r\n    '''\r\ndef no():\r\n    '''\r\n    async def f(\r\n        self,\r\n    ):\r\n        g(1)\r\n\r\nif X:\r\n    pass\r\n",
			"variable X 1-1; class A 2-9; method A.f 6-9"},
		{"a.ts", "/**\n * class No\n */\nexport default class A {\n  static f<T>(a: T): void {\n    if (a) {\n    }\n  }\n}\n" +
			"export const g = async (a) => {\n}\nrun(() => {\n})\nexport type T = 1\n",
			"class A 4-9; method A.f 5-8; function g 10-11; type T 14-14"},
		{"a.rs", "pub(crate) struct A;\nimpl<T> Show for A {\n    pub const fn f() {}\n}\n", "struct A 1-1; impl A 2-4; method A.f 3-3"},
		{"a.c", "int declared(void);\nstatic struct s *f(int a,\n\t\tint b)\n{\nout:\n\treturn g(a);\n}\n", "function f 2-7"},
		{"a.md", "# A\n```\n# no\n```\n## B\ntext\n# C\n", "heading A 1-6; heading B 5-6; heading C 7-7"},
	} {
		var got []string
		for _, s := range Of(t.Context(), c.name, c.text) {
			got = append(got, fmt.Sprintf("%s %s %d-%d", s.Kind, s.Name, s.Line, s.EndLine))
			if s.Kind != "heading" && !strings.HasPrefix(c.text[s.Offset:], s.OwnName()) {
				t.Errorf("%s: %s is not at its offset", c.name, s.Name)
			}
		}
		if strings.Join(got, "; ") != c.want {
			t.Errorf("%s:\n got %s\nwant %s", c.name, strings.Join(got, "; "), c.want)
		}
	}
}

func TestACancelledScanStops(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if symbols := Of(ctx, "a.py", "def f():\n"); symbols != nil {
		t.Errorf("it went on: %v", symbols)
	}
}

func FuzzOf(f *testing.F) {
	f.Add("package a\nfunc (a) b() {}\ntype c struct{")
	f.Add("class A:\n  def f(:\n# a\n")
	f.Fuzz(func(t *testing.T, text string) {
		for _, name := range []string{"a.go", "a.py", "a.md"} {
			for _, s := range Of(t.Context(), name, text) {
				if s.Line < 1 || s.EndLine < s.Line || s.Offset > len(text) {
					t.Fatalf("%s: %+v", name, s)
				}
			}
		}
	})
}
