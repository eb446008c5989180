package junit

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"

	"github.com/onsi/ginkgo/v2/reporters"
	"github.com/onsi/ginkgo/v2/types"

	"github.com/allpods/allpods/internal/text"
)

// colourLitter is what is left of a colour code after the XML encoder has replaced its escape character.
var colourLitter = regexp.MustCompile(`\x{fffd}\[[0-9;]*[mK]`)

// Write saves report at path as JUnit XML, with its attachments and with all other text made inert.
// The file keeps to Ginkgo's schema, so the ginkgo command can merge it with those of other suites.
func Write(report types.Report, path string) error {
	// Ginkgo renders only to a file, and drops errors from writing it: reading it back finds those too.
	if err := reporters.GenerateJUnitReport(Attach(report), path); err != nil {
		return err
	}
	suites, err := read(path)
	if err != nil {
		return err
	}
	for _, suite := range suites.TestSuites {
		for i := range suite.TestCases {
			clean(&suite.TestCases[i])
		}
	}
	encoded, err := xml.MarshalIndent(suites, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, slices.Concat([]byte(xml.Header), encoded, []byte("\n")), 0o644)
}

// Claim returns the default file of a suite in dir, junit_<name>.xml. If another suite of that name
// has it, the name gets a digest of this suite's package and description.
func Claim(dir, name string, report types.Report) (string, error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	path := filepath.Join(dir, "junit_"+name+".xml")
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o644)
	if err == nil {
		return path, file.Close()
	}
	if !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	if earlier, err := read(path); err == nil && len(earlier.TestSuites) == 1 {
		if suite := earlier.TestSuites[0]; suite.Package == report.SuitePath && suite.Name == report.SuiteDescription {
			return path, nil
		}
	}
	return filepath.Join(dir, "junit_"+name+"-"+text.Digest(report.SuitePath+"\n"+report.SuiteDescription)+".xml"), nil
}

func read(path string) (suites reporters.JUnitTestSuites, err error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return suites, err
	}
	if err := xml.Unmarshal(content, &suites); err != nil {
		return suites, fmt.Errorf("%s is incomplete (is the disk full?): %w", path, err)
	}
	return suites, nil
}

// clean leaves system-out alone: [Attach] has cleaned it, and its markers are the real ones.
func clean(test *reporters.JUnitTestCase) {
	if all := test.Properties; all != nil {
		all.Properties = slices.DeleteFunc(all.Properties, func(p reporters.JUnitProperty) bool { return p.Name == EntryName })
		if len(all.Properties) == 0 {
			test.Properties = nil
		}
	}
	output, status := test.SystemOut, test.Status
	rewrite(reflect.ValueOf(test).Elem(), func(s string) string { return text.Block(colourLitter.ReplaceAllString(s, "")) })
	test.SystemOut, test.Status = output, status
}
