// Package results reads a suite's JUnit file and its attachments as a CI server would.
package results

import (
	"encoding/json"
	"encoding/xml"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/onsi/ginkgo/v2/reporters"

	"github.com/allpods/allpods/framework/workload"
)

// marker is as greedy as that of Jenkins.
var marker = regexp.MustCompile(`\[\[ATTACHMENT\|(.+)\]\]`)

// Report is the test cases of every suite in a file.
type Report []Case

// Case is a test case.
type Case struct {
	reporters.JUnitTestCase
	// Paths are those of the markers in system-out, in order.
	Paths    []string
	contents []string
}

// Read fails on invalid XML, a marker outside system-out, a file that is not in workspace,
// and two files of one test case with the same base name.
func Read(path, workspace string) (Report, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var file reporters.JUnitTestSuites
	if err := xml.Unmarshal(content, &file); err != nil {
		return nil, err
	}
	var report Report
	markers := 0
	for _, suite := range file.TestSuites {
		for _, test := range suite.TestCases {
			c := Case{JUnitTestCase: test}
			if err := c.load(workspace); err != nil {
				return nil, fmt.Errorf("%s: %w", test.Name, err)
			}
			report, markers = append(report, c), markers+len(c.Paths)
		}
	}
	if all := strings.Count(string(content), "[[ATTACHMENT|"); all != markers {
		return nil, fmt.Errorf("%s has %d markers, and only %d are lines of system-out", path, all, markers)
	}
	return report, nil
}

func (c *Case) load(workspace string) error {
	for _, match := range marker.FindAllStringSubmatch(c.SystemOut, -1) {
		path := match[1]
		if !filepath.IsLocal(path) {
			return fmt.Errorf("%s is not relative to the workspace", path)
		}
		if slices.ContainsFunc(c.Paths, func(other string) bool { return filepath.Base(other) == filepath.Base(path) }) {
			return fmt.Errorf("two attachments are named %s", filepath.Base(path))
		}
		content, err := os.ReadFile(filepath.Join(workspace, path))
		if err != nil {
			return err
		}
		c.Paths, c.contents = append(c.Paths, path), append(c.contents, string(content))
	}
	return nil
}

// Named returns the test cases whose name holds text.
func (r Report) Named(text string) Report {
	return slices.DeleteFunc(slices.Clone(r), func(c Case) bool { return !strings.Contains(c.Name, text) })
}

// Files returns the content of each attachment whose name ends in suffix.
func (c Case) Files(suffix string) []string {
	var contents []string
	for i, path := range c.Paths {
		if strings.HasSuffix(path, suffix) {
			contents = append(contents, c.contents[i])
		}
	}
	return contents
}

// File returns the attachments whose names end in suffix, joined.
func (c Case) File(suffix string) string { return strings.Join(c.Files(suffix), "") }

// FailedPods decodes the test case's one failedpods.json.
func (c Case) FailedPods() (pods []workload.FailedPod, err error) {
	err = json.Unmarshal([]byte(c.File("failedpods.json")), &pods)
	return pods, err
}

var unread = regexp.MustCompile(`Could not read[^<]*`)

// Unread returns the notes of the report pages on what could not be read.
func (c Case) Unread() []string { return unread.FindAllString(c.File("report.html"), -1) }
