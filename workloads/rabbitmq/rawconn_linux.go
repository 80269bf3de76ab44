package rabbitmq

import (
	"io"
	"net"
	"syscall"
	"unsafe"
)

// A rawConn reads and writes without telling the scheduler of each system call.
// None can block, and telling it wakes the runtime's monitor thread, which then
// polls the scheduler, for about a tenth of the CPU that a message costs.
type rawConn struct {
	net.Conn
	raw syscall.RawConn
}

func newRawConn(tcp *net.TCPConn) net.Conn {
	raw, _ := tcp.SyscallConn() // fails only for a nil connection
	return rawConn{tcp, raw}
}

func (c rawConn) Read(p []byte) (int, error) {
	n, err := transfer(c.raw.Read, syscall.SYS_READ, p)
	if n == 0 && err == nil && len(p) > 0 {
		return 0, io.EOF
	}
	return n, err
}

func (c rawConn) Write(p []byte) (written int, err error) {
	for written < len(p) && err == nil {
		var n int
		n, err = transfer(c.raw.Write, syscall.SYS_WRITE, p[written:])
		written += n
	}
	return written, err
}

// transfer makes one read or write call, once the socket is ready for it.
func transfer(whenReady func(func(fd uintptr) bool) error, call uintptr, p []byte) (int, error) {
	var n uintptr
	var errno syscall.Errno
	err := whenReady(func(fd uintptr) bool {
		for errno = syscall.EINTR; errno == syscall.EINTR; {
			n, _, errno = syscall.RawSyscall(call, fd, uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)))
		}
		return errno != syscall.EAGAIN
	})
	switch {
	case err != nil:
		return 0, err
	case errno != 0:
		return 0, errno
	}
	return int(n), nil
}
