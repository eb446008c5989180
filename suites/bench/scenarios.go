package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/allpods/allpods/framework/kind"
	"github.com/allpods/allpods/suites/internal/scenario"
	"github.com/allpods/allpods/suites/internal/testapp"
)

// answer is what one waiter made of one scenario.
type answer struct {
	took time.Duration
	err  error
	// right is whether the pods agree, and explained whether a failure names its cause.
	right, explained bool
}

func (a answer) String() string {
	verdict := "pass"
	if a.err != nil {
		verdict = "fail"
	}
	text := fmt.Sprintf("%s, %.0f s", verdict, a.took.Seconds())
	switch {
	case !a.right:
		return "**false " + text + "**"
	case a.explained:
		return text + ", with cause"
	}
	return text
}

// scenarios runs the eight scenarios side by side on real kubelets, with every waiter on each.
func (b *bench) scenarios(ctx context.Context) (err error) {
	s, err := startSite(ctx, kind.Provider{Images: []string{testapp.Archive()}})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.stop(ctx)) }()
	ws, err := b.newWaiters(ctx, s, false)
	if err != nil {
		return err
	}
	defer ws.close()

	all := scenario.All()
	answers := make([][]answer, len(all))
	group, running := errgroup.WithContext(ctx)
	for i, c := range all {
		group.Go(func() (err error) {
			answers[i], err = s.try(running, c, ws.all)
			return err
		})
	}
	if err := errors.Join(group.Wait(), context.Cause(ctx)); err != nil {
		return err
	}
	b.compare(all, ws.all, answers)
	return nil
}

// try starts all waiters at once on one Deployment. A pass is right only if the pods are settled when it comes.
func (s *site) try(ctx context.Context, c scenario.Scenario, all []waiter) ([]answer, error) {
	ns, err := s.namespace(ctx)
	if err != nil {
		return nil, err
	}
	deploy, err := c.Prepare(ctx, s.Client(), ns)
	if err != nil {
		return nil, err
	}
	answers := make([]answer, len(all))
	var group errgroup.Group
	for i, w := range all {
		group.Go(func() (err error) {
			a, began := &answers[i], time.Now()
			a.err = w.wait(ctx, request{Deployment: deploy, scalesDown: c.ScalesDown})
			a.took = time.Since(began)
			switch {
			case a.err != nil:
				a.right, a.explained = !c.Up, strings.Contains(a.err.Error(), c.Cause)
			case c.Up:
				a.right, err = scenario.Settled(ctx, s.Client(), ns)
			}
			return err
		})
	}
	return answers, group.Wait()
}

func (r *report) compare(all []scenario.Scenario, by []waiter, answers [][]answer) {
	header, totals := []string{"Scenario"}, []string{"Agrees with the pods"}
	for i, w := range by {
		right := 0
		for _, line := range answers {
			if line[i].right {
				right++
			}
		}
		header, totals = append(header, w.name), append(totals, fmt.Sprintf("%d of %d", right, len(all)))
	}
	r.comparison, r.verdicts = [][]string{header}, [][]string{{"Scenario", "First line of the failure in allpods"}}
	for i, c := range all {
		line := []string{c.Title}
		for _, a := range answers[i] {
			line = append(line, a.String())
		}
		r.comparison = append(r.comparison, line)
		if err := answers[i][0].err; err != nil {
			first, _, _ := strings.Cut(err.Error(), "\n")
			r.verdicts = append(r.verdicts, []string{c.Title, first})
		}
	}
	r.comparison = append(r.comparison, totals)
}
