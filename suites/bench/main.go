// Bench measures allpods beside e2e-framework, kstatus and kubectl, and prints Markdown tables.
// Progress goes to standard error. A missed target is a result; only a failure to measure is an error.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log" //nolint:depguard // e2e-framework brings it, and no user imports this module
	kindcli "sigs.k8s.io/kind/cmd/kind/app"

	"github.com/allpods/allpods/suites/bench/replay"
)

// step measures one row on one kind of server.
type step struct {
	row, on string
	run     func(*bench, context.Context) error
}

var (
	// rows are in the order of the table.
	rows    = []string{"latency", "settled", "requests", "recording", "recorded", "tracker", "heap", "cpu", "gather", "bootstrap", "scenarios"}
	servers = []string{"kwok", "replay", "kind"}
	// steps run in this order, so that there is one cluster at a time, and its load comes after the timed waits.
	steps = []step{
		{"latency", "kwok", (*bench).latency},
		{"settled", "kwok", (*bench).settled},
		{"requests", "kwok", (*bench).waitRequests},
		{"recording", "kwok", (*bench).recordingTime},
		{"recorded", "kwok", (*bench).recordingHeap},
		{"tracker", "kwok", (*bench).trackerRequests},
		{"heap", "kwok", (*bench).heapOnKwok},
		{"gather", "kwok", (*bench).gatherOnKwok},
		{"heap", "replay", (*bench).heapOnReplay},
		{"cpu", "replay", (*bench).cpuPerEvent},
		{"gather", "replay", (*bench).gatherOnReplay},
		{"bootstrap", "kind", (*bench).bootstrap},
		{"scenarios", "kind", (*bench).scenarios},
	}
)

// bench is one run.
type bench struct {
	rounds, starts, workloads int
	profiles                  string

	report
	// kwok is the running control plane, or nil.
	kwok *controlPlane
}

func main() {
	log.SetFlags(log.Ltime)
	var err error
	switch command := strings.Join(os.Args[1:min(2, len(os.Args))], ""); command {
	case replay.Command:
		err = replay.Serve()
	case suiteCommand:
		err = runMeasuringSuite(os.Args[2], os.Args[3])
	case kindCommand:
		os.Args = os.Args[1:]
		kindcli.Main()
	default:
		err = run()
	}
	if err != nil {
		log.Fatal(err)
	}
}

func run() error {
	flag.CommandLine = flag.NewFlagSet("bench", flag.ExitOnError) // without Ginkgo's flags
	b := &bench{}
	chosenRows, chosenServers := choice("rows", "the rows to measure", rows), choice("on", "the servers to measure on", servers)
	flag.IntVar(&b.rounds, "rounds", 11, "timed waits for each waiter")
	flag.IntVar(&b.starts, "starts", 2, "kind clusters to create in each way")
	flag.IntVar(&b.workloads, "workloads", 5000, "Deployments under load, with 2 pods each on kwok and 30 on the replay server")
	flag.StringVar(&b.profiles, "profiles", "", "a `folder` for CPU and heap profiles; taking them adds to the figures")
	flag.Parse()
	if flag.NArg() > 0 || min(b.rounds, b.starts, b.workloads) < 1 {
		return errors.New("bench takes only flags, and its counts must be positive: see -help")
	}
	// The peers log to these.
	klog.SetLogger(logr.Discard())
	ctrllog.SetLogger(logr.Discard())
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	began := time.Now()
	var errs []error
	for _, s := range steps {
		if !slices.Contains(*chosenRows, s.row) || !slices.Contains(*chosenServers, s.on) || ctx.Err() != nil {
			continue
		}
		log.Printf("%s on %s", s.row, s.on)
		b.step = s
		if err := b.take(ctx, s); err != nil {
			log.Print(err)
			errs = append(errs, fmt.Errorf("%s on %s was not measured: %w", s.row, s.on, err))
		}
	}
	errs = append(errs, b.stopKwok(ctx), context.Cause(ctx))
	if b.step.run == nil {
		errs = append(errs, errors.New("none of those rows is measured on those servers"))
	} else {
		fmt.Print(b.markdown(time.Since(began)))
	}
	return errors.Join(errs...)
}

func (b *bench) take(ctx context.Context, s step) (err error) {
	if s.on != "kwok" {
		err = b.stopKwok(ctx)
	} else if b.kwok == nil {
		b.kwok, err = startKwok(ctx)
	}
	if err != nil {
		return err
	}
	return s.run(b, ctx)
}

// choice defines a flag that picks some of all, and by default each.
func choice(name, usage string, all []string) *[]string {
	chosen := all
	flag.Func(name, fmt.Sprintf("%s, as a `list` (default %s)", usage, strings.Join(all, ",")), func(list string) error {
		chosen = strings.Split(list, ",")
		for _, one := range chosen {
			if !slices.Contains(all, one) {
				return fmt.Errorf("%q is none of %s", one, strings.Join(all, ", "))
			}
		}
		return nil
	})
	return &chosen
}
