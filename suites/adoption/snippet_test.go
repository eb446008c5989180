package adoption_test

import (
	"errors"
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"maps"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// given are the variables that a snippet may use without declaring them.
var given = map[string]string{
	"ctx": "context.Context", "deploy": "*appsv1.Deployment", "cluster": "*kube.Cluster", "ns": "string", "t": "*testing.T",
}

// imported are the packages that a snippet may use without importing them, each with its name if that is not the path's end.
var imported = map[string]string{
	"context": "", "errors": "", "fmt": "", "io": "", "log": "", "os": "", "os/exec": "", "slices": "", "strings": "", "testing": "", "time": "",

	modulePath + "/framework":          "",
	modulePath + "/framework/checker":  "",
	modulePath + "/framework/kind":     "",
	modulePath + "/framework/kube":     "",
	modulePath + "/framework/kwok":     "",
	modulePath + "/framework/workload": "",
	modulePath + "/matchers":           ".",

	"github.com/onsi/ginkgo/v2":           ".",
	"github.com/onsi/ginkgo/v2/reporters": "",
	"github.com/onsi/gomega":              ".",
	"github.com/onsi/gomega/gstruct":      ".",

	"k8s.io/api/apps/v1":                                "appsv1",
	"k8s.io/api/batch/v1":                               "batchv1",
	"k8s.io/api/core/v1":                                "corev1",
	"k8s.io/apimachinery/pkg/api/errors":                "apierrors",
	"k8s.io/apimachinery/pkg/apis/meta/v1":              "metav1",
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured": "",
	"k8s.io/apimachinery/pkg/runtime":                   "",
	"k8s.io/apimachinery/pkg/runtime/schema":            "",
	"k8s.io/apimachinery/pkg/types":                     "",
	"k8s.io/client-go/kubernetes/scheme":                "",
	"k8s.io/client-go/rest":                             "",
	"k8s.io/utils/ptr":                                  "",
}

// snippet is a block of Go in a page.
type snippet struct {
	page string
	// line is that of the first line of code.
	line int
	code string
}

// snippetsOf finds the fenced Go blocks of a page, indented ones too.
func snippetsOf(page, text string) []snippet {
	var found []snippet
	inside := false
	for i, line := range strings.Split(text, "\n") {
		switch fence := strings.TrimSpace(line); {
		case inside && fence == "```":
			inside = false
		case inside:
			found[len(found)-1].code += line + "\n"
		case fence == "```go" || strings.HasPrefix(fence, "```go "):
			found, inside = append(found, snippet{page: page, line: i + 2}), true
		}
	}
	return found
}

// compiler checks snippets as the Go compiler does, against the compiled packages, in one process for all.
type compiler struct {
	files    *token.FileSet
	packages types.Importer
}

func newCompiler(t *testing.T) compiler {
	exports := map[string]string{}
	list := func(paths ...string) {
		args := append(sameBuild("list", "-export", "-f={{.ImportPath}} {{.Export}}"), paths...)
		for line := range strings.Lines(shell{dir: checkout}.run(t, "go", args...)) {
			name, file, _ := strings.Cut(strings.TrimSpace(line), " ")
			exports[name] = file
		}
	}
	list(slices.Collect(maps.Keys(imported))...)
	files := token.NewFileSet()
	return compiler{files, importer.ForCompiler(files, "gc", func(name string) (io.ReadCloser, error) {
		if _, listed := exports[name]; !listed {
			list(name)
		}
		return os.Open(exports[name])
	})}
}

// compile takes a whole file as it is. Declarations, or else statements, get the imports and variables above.
func (c compiler) compile(s snippet) error {
	code := fmt.Sprintf("\n//line %s:%d:1\n%s", s.page, s.line, s.code)
	if _, err := parser.ParseFile(c.files, "", code, parser.PackageClauseOnly); err == nil {
		return c.check(code)
	}
	file, asDeclarations := parser.ParseFile(c.files, "", "package snippet"+code, 0)
	if asDeclarations != nil {
		code = "\nfunc _() {" + code + "}"
		var asStatements error
		if file, asStatements = parser.ParseFile(c.files, "", "package snippet"+code, 0); asStatements != nil {
			return fmt.Errorf("neither declarations (%w) nor statements (%w)", asDeclarations, asStatements)
		}
	}
	return c.check("package snippet" + importsBeside(file) + code + variablesBeside(file))
}

// added is the file name of the lines that are not the snippet's own. Their imports may go unused.
const added = "added.go"

func importsBeside(file *ast.File) string {
	text := "\n//line " + added + ":1"
	for importPath, name := range imported {
		own := slices.ContainsFunc(file.Imports, func(spec *ast.ImportSpec) bool { return spec.Path.Value == strconv.Quote(importPath) })
		if !own && !declares(file, path.Base(importPath)) {
			text += fmt.Sprintf("\nimport %s %q", name, importPath)
		}
	}
	return text
}

func variablesBeside(file *ast.File) string {
	text := "\n//line " + added + ":100"
	for name, itsType := range given {
		if !declares(file, name) {
			text += fmt.Sprintf("\nvar %s %s", name, itsType)
		}
	}
	return text
}

// declares reports whether the file has a top-level variable or constant of that name.
func declares(file *ast.File, name string) bool {
	for _, declaration := range file.Decls {
		if group, ok := declaration.(*ast.GenDecl); ok && slices.ContainsFunc(group.Specs, func(spec ast.Spec) bool {
			value, ok := spec.(*ast.ValueSpec)
			return ok && slices.ContainsFunc(value.Names, func(id *ast.Ident) bool { return id.Name == name })
		}) {
			return true
		}
	}
	return false
}

func (c compiler) check(source string) error {
	file, err := parser.ParseFile(c.files, "", source, 0)
	if err != nil {
		return err
	}
	var errs []error
	config := types.Config{Importer: c.packages, Error: func(err error) {
		var fault types.Error
		if !errors.As(err, &fault) || !fault.Soft || c.files.Position(fault.Pos).Filename != added {
			errs = append(errs, err)
		}
	}}
	_, _ = config.Check("snippet", c.files, []*ast.File{file}, nil) // every error has gone to the function above
	return errors.Join(errs...)
}
