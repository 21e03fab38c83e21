package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	grpcstatus "google.golang.org/grpc/status"
)

var errRefused = errors.New("the server refused the request")

// patience is far beyond any answer or refusal.
const patience = time.Minute

// client sends encoded requests. It is safe for concurrent use.
type client interface {
	send(request []byte) (reply []byte, err error)
	io.Closer
}

func (p *process) dial(form protocol) (client, error) {
	if form != overGRPC {
		return &restClient{address: p.rest, idle: make(chan *restConn, 4096)}, nil
	}
	conn, err := grpc.NewClient("passthrough:///"+p.grpc, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithStaticStreamWindowSize(1<<20), grpc.WithStaticConnWindowSize(16<<20), // They spare each call a ping.
		grpc.WithDefaultCallOptions(grpc.ForceCodec(rawCodec{})))
	return grpcClient{conn}, err
}

// grpcClient has one connection for all its calls.
type grpcClient struct{ *grpc.ClientConn }

func (c grpcClient) send(request []byte) (reply []byte, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	err = c.Invoke(ctx, "/inference.GRPCInferenceService/ModelInfer", request, &reply, grpc.WaitForReady(true))
	if grpcstatus.Code(err) == codes.ResourceExhausted {
		return nil, errRefused
	}
	return reply, err
}

type rawCodec struct{}

func (rawCodec) Name() string                        { return "proto" }
func (rawCodec) Marshal(request any) ([]byte, error) { return request.([]byte), nil }

func (rawCodec) Unmarshal(data []byte, reply any) error {
	*reply.(*[]byte) = data
	return nil
}

// restClient has a connection for each call in flight. It takes far less CPU from the server than http.Client.
type restClient struct {
	address string
	idle    chan *restConn
}

type restConn struct {
	net.Conn
	reader *bufio.Reader
}

func (c *restClient) take() (*restConn, error) {
	select {
	case conn := <-c.idle:
		return conn, nil
	default:
		conn, err := net.Dial("tcp", c.address)
		return &restConn{conn, bufio.NewReader(conn)}, err
	}
}

func (c *restClient) send(request []byte) ([]byte, error) {
	conn, err := c.take()
	if err != nil {
		return nil, err
	}
	_ = conn.SetDeadline(time.Now().Add(patience)) // If that fails, so does writing.
	if _, err := conn.Write(request); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	response, err := http.ReadResponse(conn.reader, nil)
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err != nil || response.Close || len(c.idle) == cap(c.idle) {
		_ = conn.Close()
	} else {
		c.idle <- conn
	}
	switch response.StatusCode {
	case http.StatusOK:
		return reply, err
	case http.StatusTooManyRequests:
		return nil, errRefused
	}
	return nil, fmt.Errorf("%s: %s", response.Status, reply)
}

func (c *restClient) Close() error {
	for len(c.idle) > 0 {
		_ = (<-c.idle).Close()
	}
	return nil
}
