package podlog

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"

	"github.com/allpods/allpods/internal/text"
)

// A Tail takes in this much more than it shows, and masks all of it before it cuts: half a credential is not recognised.
const (
	spareBytes = 64 << 10
	spareLines = 200
)

// Tail keeps the end of a log, for a message or a file.
type Tail struct {
	MaxBytes, MaxLines int

	kept    []byte
	written int
}

// Fetch takes in the log of a container's latest run, or of the one before. After an error, the Tail has the lines that had come.
func (t *Tail) Fetch(ctx context.Context, client kubernetes.Interface, pod types.NamespacedName, container string, previous bool) error {
	options := corev1.PodLogOptions{Container: container, Previous: previous, TailLines: ptr.To(int64(t.MaxLines + spareLines))}
	return source{client, pod, options}.read(ctx, func(_ time.Time, line string) error {
		_, err := t.Write([]byte(line))
		return err
	})
}

// Write takes in more of the log.
func (t *Tail) Write(p []byte) (int, error) {
	t.written += len(p)
	t.kept = append(t.kept, p...)
	if room := t.MaxBytes + 2*spareBytes; len(t.kept) > 2*room {
		t.kept = append(t.kept[:0], t.kept[len(t.kept)-room:]...)
	}
	return len(p), nil
}

// Text returns the end of the log, masked and inert. If that is not all of it, cut says how much it is: "3 lines".
func (t *Tail) Text() (end, cut string) {
	end = text.Block(string(t.kept))
	from := max(0, len(end)-t.MaxBytes)
	if t.written > len(t.kept) {
		from = max(from, min(len(end), spareBytes)) // what is kept may begin inside a credential
	}
	if from > 0 {
		end, cut = end[from:], fmt.Sprintf("%d KiB", t.MaxBytes>>10)
		if brokenLine, rest, found := strings.Cut(end, "\n"); found && len(brokenLine) < len(rest) {
			end = rest
		}
	}
	if lines := slices.Collect(strings.Lines(end)); len(lines) > t.MaxLines {
		end, cut = strings.Join(lines[len(lines)-t.MaxLines:], ""), text.Count(t.MaxLines, "line")
	}
	return text.Block(end), cut // a cut can split a character, or bring a command to the start of a line
}
