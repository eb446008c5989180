package evidence

// This file runs a suite's own collectors. Each has a goroutine of its own, which is left behind if it ignores its
// context, so nothing that a collector does can hold up the evidence or end the process.

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/allpods/allpods/internal/podlog"
)

// Collector writes one more attachment.
type Collector struct {
	Name    string
	Collect func(ctx context.Context, w io.Writer) error
}

// textExtensions are those that a collector's file may have. A browser would run the scripts in some others.
var textExtensions = []string{".txt", ".log", ".json", ".yaml", ".yml", ".csv", ".md"}

// collected is the output of one collector. It is safe for concurrent use.
type collected struct {
	name string
	done chan struct{}

	mu   sync.Mutex
	tail podlog.Tail
	// ended is set once nothing more is taken in, and err then says why, if the collector did not just finish.
	ended bool
	err   error
}

// startCollectors does not block.
func startCollectors(ctx context.Context, collectors []Collector) []*collected {
	var outputs []*collected
	for _, collector := range collectors {
		output := &collected{name: collector.Name, done: make(chan struct{}), tail: podlog.Tail{MaxBytes: maxCollectedBytes, MaxLines: math.MaxInt}}
		outputs = append(outputs, output)
		go output.run(ctx, collector)
	}
	return outputs
}

func (c *collected) run(ctx context.Context, collector Collector) {
	ctx, cancel := context.WithTimeoutCause(ctx, requestTimeout, fmt.Errorf("it had not finished after %s", requestTimeout))
	defer cancel()
	context.AfterFunc(ctx, func() { c.end(context.Cause(ctx)) })
	err := errors.New("it ended its goroutine")
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v", p)
		}
		c.end(err)
	}()
	err = collector.Collect(ctx, c)
}

func (c *collected) end(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.ended {
		c.ended, c.err = true, err
		close(c.done)
	}
}

// Write keeps the end of the output.
func (c *collected) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ended {
		return 0, io.ErrClosedPipe
	}
	for part := range slices.Chunk(p, maxCollectedBytes) {
		_, _ = c.tail.Write(part) // it never fails
	}
	return len(p), nil
}

// writeCollected blocks until each collector has ended or run out of time.
func (f *Folder) writeCollected(outputs []*collected) {
	for _, output := range outputs {
		<-output.done
		if output.err != nil {
			f.note("Could not read all of collector %s: %v", output.name, output.err)
		}
		content := asFile(&output.tail, output.err)
		if content == "" {
			continue
		}
		stem, extension := output.name, ".txt"
		if own := path.Ext(stem); slices.Contains(textExtensions, own) {
			stem, extension = strings.TrimSuffix(stem, own), own
		}
		file := f.write(stem, extension, []byte(content))
		f.page.Collected = append(f.page.Collected, logTail{Title: output.name, File: file, Text: lastLines(content)})
	}
}
