package main

import (
	"fmt"
	"math"
	"net"
	"net/http"
	"os"
	"os/exec"
	"time"

	"github.com/prometheus/procfs"
)

// process is a server on loopback, which serves one model under the name "m".
type process struct {
	label      string
	cmd        *exec.Cmd
	rest, grpc string
}

// startServer runs a command line, to which it adds the ports, and waits until the model is ready.
func startServer(label string, command ...string) (*process, error) {
	addresses, err := freeAddresses(2)
	if err != nil {
		return nil, err
	}
	p := &process{label: label, rest: addresses[0].String(), grpc: addresses[1].String()}
	command = append(command, fmt.Sprint("--rest_api_port=", addresses[0].Port), fmt.Sprint("--port=", addresses[1].Port))
	p.cmd = exec.Command(command[0], command[1:]...)
	p.cmd.Stderr = os.Stderr
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	for deadline := time.Now().Add(2 * time.Minute); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		response, err := http.Get("http://" + p.rest + "/v2/models/m/ready")
		if err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK {
			return p, nil
		}
		if stat, err := statOf(p.cmd.Process.Pid); err != nil || stat.State == "Z" {
			break
		}
	}
	p.stop()
	return nil, fmt.Errorf("%q did not become ready", command)
}

func freeAddresses(count int) (addresses []*net.TCPAddr, err error) {
	for range count {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close() // Only at the end, so that the ports differ.
		addresses = append(addresses, listener.Addr().(*net.TCPAddr))
	}
	return addresses, nil
}

func (p *process) stop() {
	_ = p.cmd.Process.Kill()
	_ = p.cmd.Wait() // Its error is the signal.
}

func (b *bench) startKfrt(label string, w *workload, flags ...string) (*process, error) {
	return startServer(label, append([]string{b.kfrt, "serve", w.model(), "--model_name=m", "--host=127.0.0.1", "--log_level=warn"}, flags...)...)
}

// startPeer returns nil if there is to be none.
func (b *bench) startPeer(w *workload, flags ...string) (*process, error) {
	if b.python == "" {
		return nil, nil
	}
	return startServer("KServe", append([]string{b.python, "bench/serve/peer.py", w.folder}, flags...)...)
}

func statOf(pid int) (procfs.ProcStat, error) {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return procfs.ProcStat{}, err
	}
	return proc.Stat()
}

// cpuSeconds returns the time in user and kernel mode, or NaN if the process has gone.
func cpuSeconds(pid int) float64 {
	stat, err := statOf(pid)
	if err != nil {
		return math.NaN()
	}
	return stat.CPUTime()
}
