// Command app is a workload that misbehaves on request. With no flags it is healthy and stops promptly.
package main

import (
	"flag"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"
	"time"
)

var (
	listen     = flag.String("listen", ":8080", "address of /ready")
	exitCode   = flag.Int("exit", -1, "exit with this code; negative: run until stopped")
	exitAfter  = flag.Duration("exit-after", 0, "how long to run before -exit")
	exitTimes  = flag.Int("exit-times", 0, "obey -exit only in this many runs; 0: in all")
	stateDir   = flag.String("state", "/state", "folder that outlives the container, for -exit-times")
	readyAfter = flag.Duration("ready-after", 0, "how long /ready fails; negative: always")
	stopDelay  = flag.Duration("stop-delay", 0, "how long to keep running after SIGTERM")
	memory     = flag.Int("memory", 0, "MiB to fill")
)

func main() {
	var lines []string
	flag.Func("print", "a line to print at the start; may be repeated", func(line string) error {
		lines = append(lines, line)
		return nil
	})
	flag.Parse()
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM, os.Interrupt)

	for _, line := range lines {
		fmt.Println(line)
	}
	ballast := fill(*memory)
	var exit <-chan time.Time
	if *exitCode >= 0 && (*exitTimes == 0 || countRun() <= *exitTimes) {
		if *exitAfter == 0 {
			os.Exit(*exitCode) // before a probe can succeed
		}
		exit = time.After(*exitAfter)
	}
	go serve(time.Now())

	select {
	case <-exit:
		os.Exit(*exitCode)
	case <-stop:
		time.Sleep(*stopDelay)
	}
	runtime.KeepAlive(ballast)
}

// fill writes to every page, since untouched memory does not count against a limit.
func fill(mebibytes int) []byte {
	ballast := make([]byte, mebibytes<<20)
	for i := 0; i < len(ballast); i += os.Getpagesize() {
		ballast[i] = 1
	}
	return ballast
}

// countRun returns the number of this run in its pod, from 1.
func countRun() int {
	path := filepath.Join(*stateDir, "runs")
	runs, err := os.ReadFile(path)
	if err != nil && !os.IsNotExist(err) {
		log.Fatal(err)
	}
	runs = append(runs, '.')
	if err := os.WriteFile(path, runs, 0o600); err != nil {
		log.Fatal(err)
	}
	return len(runs)
}

func serve(started time.Time) {
	http.HandleFunc("/ready", func(w http.ResponseWriter, _ *http.Request) {
		if *readyAfter < 0 || time.Since(started) < *readyAfter {
			http.Error(w, "not ready", http.StatusServiceUnavailable)
		}
	})
	log.Fatal(http.ListenAndServe(*listen, nil))
}
