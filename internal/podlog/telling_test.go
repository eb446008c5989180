package podlog_test

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/allpods/allpods/internal/podlog"
)

func TestTheTellingLines(t *testing.T) {
	const chatter = "starting\nlistening\nsynced\nidle\n"
	stack := strings.Repeat("main.worker()\n\t/src/worker.go:9 +0x1\n", 40)
	long := `{"level":"error","msg":"Reconciler error","object":"` + strings.Repeat("x", 400) + `","error":"no such host"}`
	for name, c := range map[string]struct{ log, want string }{
		"nothing":        {"\n", ""},
		"nothing amiss":  {chatter, "listening|synced|idle"},
		"a late error":   {chatter + "ERROR no disk\nbye\n", "ERROR no disk|bye|..."},
		"a panic":        {chatter + "panic: no map\n\ngoroutine 1 [running]:\npanic()\n\t/go/src/runtime/panic.go:7\n" + stack, "panic: no map|/src/worker.go:9 +0x1|..."},
		"a usage text":   {chatter + "flag provided but not defined: -x\nUsage of /manager:\n  -level\n    \tone of ERROR or fatal\n", "flag provided but not defined: -x|..."},
		"cobra":          {"Error: unknown flag: --x\nUsage:\n  app [flags]\n\nFlags:\n  -h, --help\n", "Error: unknown flag: --x|..."},
		"usage first":    {"usage: app [-h]\n  -h  help\napp: error: no such option\n", "app: error: no such option|..."},
		"argparse":       {"v1.2\nusage: app [-h]\napp: error: no --db\n", "app: error: no --db|..."},
		"clap":           {"error: no --db\n\n  tip: try --dsn\n\nUsage: app [OPTIONS]\n\nSee --help\n", "error: no --db|..."},
		"klog":           {"E0102 03:04:05.1 1 a.go:1] slow\nF0102 03:04:06.1 1 a.go:2] no lease\n" + stack, "F0102 03:04:06.1 1 a.go:2] no lease|..."},
		"zap":            {"2026-01-02T03:04:05Z\tERROR\tsetup\tno config\n" + stack, "2026-01-02T03:04:05Z\tERROR\tsetup\tno config|..."},
		"JSON":           {`{"level":"fatal","msg":"no key"}` + "\n" + chatter, `{"level":"fatal","msg":"no key"}|idle|...`},
		"long JSON":      {long + "\n" + chatter, "Reconciler error: no such host|idle|..."},
		"logfmt":         {"ts=1 level=error msg=full\n" + chatter, "ts=1 level=error msg=full|idle|..."},
		"Python":         {"Traceback (most recent call last):\n  File \"a.py\"\n    go()\nKeyError: 'host'\n", "KeyError: 'host'|..."},
		"Java":           {"Exception in thread \"main\" x.Wrapped\n\tat a\nCaused by: java.io.IOException: full\n\tat b\n\tat c\n", "Caused by: java.io.IOException: full|..."},
		"only the word":  {"0 errors found\nno error here\n" + chatter, "listening|synced|idle"},
		"a mended panic": {"panic: once\n" + stack + "FATAL out of disk\n" + chatter, "FATAL out of disk|idle|..."},
	} {
		NewWithT(t).Expect(strings.Join(podlog.Telling(c.log), "|")).To(Equal(c.want), name)
	}
}
