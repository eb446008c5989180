package main

import (
	"fmt"
	"log"
	"math"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"time"
)

// result is one line of the table of targets.
type result struct {
	measure, target string
	// ours is the figure of allpods, and beside what it is held against.
	ours, beside string
	met          bool
}

// report collects what a run prints.
type report struct {
	// step is the one that is running.
	step    step
	targets map[string][][]string
	// comparison is the table of the scenarios, and verdicts that of what allpods said in them.
	comparison, verdicts [][]string
	versions             []string
}

func (r *report) add(res result) {
	outcome := "**missed**"
	if res.met {
		outcome = "met"
	}
	line := []string{res.measure, r.step.on, res.target, res.ours, res.beside, outcome}
	log.Print("  ", strings.Join(line, " | "))
	if r.targets == nil {
		r.targets = map[string][][]string{}
	}
	r.targets[r.step.row] = append(r.targets[r.step.row], line)
}

// ran notes the version of a program.
func (r *report) ran(program, version string) {
	if text := program + " " + version; !slices.Contains(r.versions, text) {
		r.versions = append(r.versions, text)
	}
}

func (r *report) markdown(took time.Duration) string {
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, module := range build.Deps {
			if name := strings.TrimPrefix(module.Path, "sigs.k8s.io/"); slices.Contains([]string{"e2e-framework", "cli-utils", "kind"}, name) {
				r.ran(name, module.Version)
			}
		}
	}
	targets := [][]string{{"Measure", "On", "Target", "allpods", "Beside it", "Result"}}
	for _, row := range rows {
		targets = append(targets, r.targets[row]...)
	}
	return fmt.Sprintf("\nMeasured in %s on %d cores (%s/%s), with %s, %s.\n", took.Round(time.Second),
		runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, runtime.Version(), strings.Join(r.versions, ", ")) +
		table(targets) + table(r.comparison) + table(r.verdicts)
}

// cell keeps text, which may come from a pod, within its cell and out of the markup.
var cell = strings.NewReplacer("|", `\|`, "<", `\<`, "\n", " ")

// table renders a header and its lines, or nothing if there are no lines.
func table(lines [][]string) string {
	if len(lines) < 2 {
		return ""
	}
	var text strings.Builder
	for i, line := range lines {
		text.WriteString("\n|")
		for _, content := range line {
			text.WriteString(" " + cell.Replace(content) + " |")
		}
		if i == 0 {
			text.WriteString("\n|" + strings.Repeat("---|", len(line)))
		}
	}
	return text.String() + "\n"
}

// span writes a duration with two or three digits.
func span(d time.Duration) string {
	value, unit := d.Seconds(), "s"
	switch {
	case d.Abs() < time.Millisecond:
		value, unit = value*1e6, "µs"
	case d.Abs() < time.Second:
		value, unit = value*1e3, "ms"
	}
	if math.Abs(value) >= 100 {
		return fmt.Sprintf("%.0f %s", value, unit)
	}
	return fmt.Sprintf("%.1f %s", value, unit)
}

// count writes a number with commas.
func count(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", count(n/1000), n%1000)
}

func ratio[N ~int | ~int64](ours, base N) float64 { return float64(ours) / float64(base) }

// times writes a figure with its ratio to another.
func times(figure string, factor float64) string { return fmt.Sprintf("%s (%.2f×)", figure, factor) }
