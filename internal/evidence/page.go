package evidence

import (
	"bytes"
	"cmp"
	_ "embed"
	"html/template"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/text"
	"github.com/allpods/allpods/internal/verdict"
)

// The limits of the page. The files beside it hold more.
const (
	pageMessageBytes = 32 << 10
	pageCauses       = 20
	pageExamples     = 3
	pageErrors       = 5
	pageTailLines    = 30
	pageTailBytes    = 6 << 10
)

//go:embed report.html.tmpl
var pageSource string

// page is the data of report.html.
type page struct {
	Failure
	Cluster string
	Taken   time.Time
	// Verdict is the last state of the workload, when the failure's own message does not give it.
	Verdict string
	Likely  *suspect
	// OperatorErrors are those that name the spec's things, for each container that has any.
	OperatorErrors  []logTail
	Causes          []cause
	Timeline        timeline
	Trace           []traceBlock
	Logs, Collected []logTail
	Notes           []string
	Files           []string
}

// cause is a group of like failed pods.
type cause struct {
	Count                         int
	Reason, Message, ControlledBy string
	Examples                      []string
	outlook                       verdict.Outlook
}

type logTail struct{ Title, File, Text string }

func (p *page) describe(f *Folder, found findings) {
	if v := found.subject.verdict; v != nil && !strings.Contains(p.Message, v.Subject) {
		p.Verdict = text.Clip(v.String(), pageMessageBytes)
	}
	p.Likely = found.likelyCause(p.Message + "\n" + p.Verdict)
	p.Causes = atMost(f, causesOf(found.failed, found.examined), pageCauses, "causes are on this page")
	if len(p.Steps) > maxSteps {
		f.note("Only the last %d of %d steps are shown.", maxSteps, len(p.Steps))
		p.Steps = p.Steps[len(p.Steps)-maxSteps:]
	}
	lanes := lanesOf(found, p.Taken)
	axis := newAxis(p.Began, p.Taken, lanes)
	p.Timeline = drawTimeline(f, axis, p.Steps, lanes, found)
	p.Trace = listTrace(f, axis, p.Steps, lanes, found)
}

// causesOf puts the worst first: a few crashing pods are why many others are outdated.
func causesOf(failed []workload.FailedPod, examined []examinedPod) []cause {
	outlooks := map[[2]string]verdict.Outlook{}
	for _, found := range examined {
		outlooks[[2]string{found.pod.Namespace, found.pod.Name}] = verdict.OutlookOf(found.state)
	}
	var causes []cause
	index := map[[3]string]int{}
	for _, pod := range failed {
		key := [3]string{pod.Namespace, pod.ControlledBy, pod.Reason}
		i, known := index[key]
		if !known {
			i, index[key] = len(causes), len(causes)
			causes = append(causes, cause{Reason: cmp.Or(pod.Reason, pod.Status), Message: text.Clip(pod.Message, maxMessage), ControlledBy: pod.ControlledBy})
		}
		causes[i].outlook = max(causes[i].outlook, outlooks[[2]string{pod.Namespace, pod.Name}])
		if causes[i].Count++; causes[i].Count <= pageExamples {
			causes[i].Examples = append(causes[i].Examples, pod.Name)
		}
	}
	slices.SortStableFunc(causes, func(a, b cause) int {
		return cmp.Or(cmp.Compare(b.outlook, a.outlook), cmp.Compare(b.Count, a.Count))
	})
	return causes
}

func lastLines(words string) string {
	lines := slices.Collect(strings.Lines(words))
	tail := strings.Join(lines[max(0, len(lines)-pageTailLines):], "")
	tail = tail[max(0, len(tail)-pageTailBytes):]
	if len(tail) < len(words) {
		tail = remark("the file has more") + tail
	}
	return text.Block(tail)
}

func (p page) render() ([]byte, error) {
	p.Message = text.Clip(p.Message, pageMessageBytes)
	layout := template.Must(template.New("report").Funcs(template.FuncMap{"line": text.Line, "base": filepath.Base}).Parse(pageSource))
	var out bytes.Buffer
	err := layout.Execute(&out, p)
	return out.Bytes(), err
}
