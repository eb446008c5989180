// Command api compares the module's exported API with a file, or with -write rewrites that file.
package main

import (
	"errors"
	"flag"
	"fmt"
	"go/importer"
	"go/token"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
)

func main() {
	write := flag.Bool("write", false, "rewrite the file")
	flag.Parse()
	if err := run(flag.Arg(0), *write); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(file string, write bool) error {
	if file == "" {
		return errors.New("usage: api [-write] FILE")
	}
	actual, err := moduleAPI()
	if err != nil {
		return err
	}
	if write {
		return os.WriteFile(file, []byte(strings.Join(actual, "\n")+"\n"), 0o644)
	}
	recorded, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	lines := strings.FieldsFunc(string(recorded), func(r rune) bool { return r == '\n' || r == '\r' })
	if changes := difference("- ", lines, actual) + difference("+ ", actual, lines); changes != "" {
		return fmt.Errorf("the exported API differs from %s:\n%sa line with - breaks users; if the change is meant, run `make api`", file, changes)
	}
	return nil
}

// moduleAPI reads the compiler's export data, which also shows what embedding and aliases expose.
func moduleAPI() ([]string, error) {
	list := exec.Command("go", "list", "-export", "-f", "{{.ImportPath}} {{.Export}}", "./framework/...", "./matchers/...")
	list.Stderr = os.Stderr
	table, err := list.Output()
	if err != nil {
		return nil, err
	}
	var api []string
	for line := range strings.Lines(string(table)) {
		path, exportData, _ := strings.Cut(strings.TrimSpace(line), " ")
		if exportData == "" || strings.Contains(path+"/", "/internal/") {
			continue
		}
		open := func(string) (io.ReadCloser, error) { return os.Open(exportData) }
		pkg, err := importer.ForCompiler(token.NewFileSet(), "gc", open).Import(path)
		if err != nil {
			return nil, err
		}
		api = append(api, describe(pkg)...)
	}
	return api, nil
}

// difference returns the lines of a that b lacks.
func difference(mark string, a, b []string) string {
	var lines strings.Builder
	for _, line := range a {
		if !slices.Contains(b, line) {
			lines.WriteString(mark + line + "\n")
		}
	}
	return lines.String()
}
