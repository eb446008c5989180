package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"testing"

	. "github.com/onsi/gomega"
)

func TestDescribeListsWhatUsersCanReach(t *testing.T) {
	g := NewWithT(t)
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, "p.go", `package p
		const Limit = 3
		func New() *T
		func hidden()
		type base struct{ Shared int }
		func (base) Promoted() bool
		type T struct{ base; Name string; secret int }
		func (*T) Close() error
		func (T) quiet()`, 0)
	g.Expect(err).NotTo(HaveOccurred())
	pkg, err := (&types.Config{IgnoreFuncBodies: true}).Check("p", files, []*ast.File{file}, nil)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(describe(pkg)).To(HaveExactElements(
		"p: const Limit untyped int = 3",
		"p: func New() *T",
		"p: type T struct",
		"p: field T.Shared int",
		"p: field T.Name string",
		"p: method (*T) Close() error",
		"p: method (T) Promoted() bool",
	))
}
