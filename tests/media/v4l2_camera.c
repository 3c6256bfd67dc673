/* Preloaded, this makes the plain file $CAMERA a YUYV webcam of 64x32 to FFmpeg's V4L2 code.
 *
 * The file holds the buffers, with the picture in each. The camera is unplugged while the file
 * $CAMERA.unplugged exists. With $CAMERA_POLLED, it answers EAGAIN between frames, and does not
 * wait. Each event adds a letter to $CAMERA.log: Started, Frame, Again, Off, and ! for a buffer
 * that is given back after the device was closed.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/videodev2.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { WIDTH = 64, HEIGHT = 32, BYTES = 2 * WIDTH * HEIGHT, STRIDE = 65536, BUFFERS = 32 };
enum { RATE = 50, INTERVAL = 1000000 / RATE };

static _Atomic int is_queued[BUFFERS], is_closed;
static long long due;

static const char *beside(const char *ending) {
    static __thread char path[4096];
    snprintf(path, sizeof path, "%s.%s", getenv("CAMERA"), ending);
    return path;
}

static void note(char event) {
    int log = open(beside("log"), O_WRONLY | O_APPEND | O_CREAT, 0600);
    if (write(log, &event, 1) != 1) abort();
    close(log);
}

static int is_camera(int fd) {
    struct stat one, other;
    return !fstat(fd, &one) && !stat(getenv("CAMERA"), &other) && one.st_ino == other.st_ino &&
           one.st_dev == other.st_dev;
}

static long long microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000LL + now.tv_nsec / 1000;
}

static int dequeue(struct v4l2_buffer *buffer) {
    long long early = due - microseconds();
    if (early > 0 && getenv("CAMERA_POLLED")) return note('A'), EAGAIN;
    if (early > 0) usleep(early);
    for (buffer->index = 0; !is_queued[buffer->index];)
        if (++buffer->index == BUFFERS) return EINVAL;
    is_queued[buffer->index] = 0;
    long long now = microseconds();
    due = now + INTERVAL;
    buffer->bytesused = BYTES;
    buffer->timestamp = (struct timeval){now / 1000000, now % 1000000};
    return note('F'), 0;
}

static int answer(unsigned request, void *data) {
    struct v4l2_buffer *buffer = data;
    if (request == VIDIOC_STREAMOFF) return is_closed = 1, note('O'), 0;
    if (!access(beside("unplugged"), F_OK)) return ENODEV;
    switch (request) {
    case VIDIOC_QUERYCAP:
        *(struct v4l2_capability *)data =
            (struct v4l2_capability){.capabilities = V4L2_CAP_VIDEO_CAPTURE | V4L2_CAP_STREAMING};
        return 0;
    case VIDIOC_G_INPUT: return *(int *)data = 0;
    case VIDIOC_S_INPUT:
    case VIDIOC_ENUMINPUT: return 0;
    case VIDIOC_G_FMT:
    case VIDIOC_S_FMT:
        ((struct v4l2_format *)data)->fmt.pix =
            (struct v4l2_pix_format){WIDTH, HEIGHT, V4L2_PIX_FMT_YUYV, V4L2_FIELD_NONE};
        return 0;
    case VIDIOC_G_PARM:
        ((struct v4l2_streamparm *)data)->parm.capture.timeperframe = (struct v4l2_fract){1, RATE};
        return 0;
    case VIDIOC_REQBUFS:
        ((struct v4l2_requestbuffers *)data)->count = BUFFERS;
        return is_closed = 0;
    case VIDIOC_QUERYBUF:
        buffer->length = BYTES;
        buffer->m.offset = buffer->index * STRIDE;
        return 0;
    case VIDIOC_QBUF: return is_queued[buffer->index] = 1, 0;
    case VIDIOC_DQBUF: return dequeue(buffer);
    case VIDIOC_STREAMON: return note('S'), 0;
    default: return ENOTTY;
    }
}

int ioctl(int fd, unsigned long request, ...) {
    va_list arguments;
    va_start(arguments, request);
    void *data = va_arg(arguments, void *);
    va_end(arguments);
    if (_IOC_TYPE(request) != 'V') return syscall(SYS_ioctl, fd, request, data);
    if ((unsigned)request == VIDIOC_QBUF && (is_closed || !is_camera(fd))) note('!');
    int error = is_camera(fd) ? answer(request, data) : ENOTTY;
    return error ? (errno = error, -1) : 0;
}
