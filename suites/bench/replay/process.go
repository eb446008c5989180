package replay

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"

	"k8s.io/client-go/rest"
)

// Command is the first argument with which [Start] runs this program again. Its main must then call [Serve].
const Command = "replay-server"

// address is what the child tells its parent.
type address struct {
	URL         string
	Certificate []byte
}

// Serve reads a Size from standard input, writes its address to standard output, and serves until the input ends.
func Serve() error {
	var size Size
	if err := json.NewDecoder(os.Stdin).Decode(&size); err != nil {
		return err
	}
	listener := httptest.NewUnstartedServer(newServer(size))
	listener.EnableHTTP2 = true
	listener.Config.ErrorLog = log.New(io.Discard, "", 0) // clients drop their spare connections in mid-handshake
	listener.StartTLS()
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: listener.Certificate().Raw})
	if err := json.NewEncoder(os.Stdout).Encode(address{listener.URL, certificate}); err != nil {
		return err
	}
	_, err := io.Copy(io.Discard, os.Stdin)
	return err
}

// Server is a replay server in a child process, whose CPU time and heap are therefore not its client's.
type Server struct {
	// Config reaches the server.
	Config *rest.Config

	child   *exec.Cmd
	input   io.WriteCloser
	control *http.Client
}

// Start blocks until a server listens. Its Deployments have no pods yet. It ends with Stop, or with this process.
func Start(size Size) (*Server, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	s := &Server{child: exec.Command(self, Command)}
	s.child.Stderr = os.Stderr
	if s.input, err = s.child.StdinPipe(); err != nil {
		return nil, err
	}
	output, err := s.child.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := s.child.Start(); err != nil {
		return nil, err
	}
	var at address
	err = errors.Join(json.NewEncoder(s.input).Encode(size), json.NewDecoder(output).Decode(&at))
	if err == nil {
		s.Config = &rest.Config{Host: at.URL, TLSClientConfig: rest.TLSClientConfig{CAData: at.Certificate}}
		s.control, err = rest.HTTPClientFor(s.Config)
	}
	if err != nil {
		s.Stop()
		return nil, fmt.Errorf("starting the replay server: %w", err)
	}
	return s, nil
}

// Stop blocks until the server has ended.
func (s *Server) Stop() {
	_ = s.input.Close()
	_ = s.child.Wait() // it has written its own error
}

// Skip makes so many changes at once. After the end of the history, they are writes to kinds that it does not serve.
func (s *Server) Skip(ctx context.Context, changes int) error {
	return s.post(ctx, fmt.Sprint("/skip?changes=", changes))
}

// Play makes changes at so many a second, or as fast as the client reads for 0.
// It blocks until those of pods have been sent to a watch.
func (s *Server) Play(ctx context.Context, changes, perSecond int) error {
	return s.post(ctx, fmt.Sprintf("/play?changes=%d&rate=%d", changes, perSecond))
}

func (s *Server) post(ctx context.Context, path string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.Config.Host+path, nil)
	if err != nil {
		return err
	}
	response, err := s.control.Do(request)
	if err != nil {
		return err
	}
	return response.Body.Close()
}
