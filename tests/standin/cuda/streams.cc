// Streams and events. A stream runs as late, and as little, as the rules allow.
#include <signal.h>

#include <thread>

#include "driver.h"

struct CUevent_st : Resource {
    using Resource::Resource;
    bool is_timed = false;
    standin::Point point{};
    std::shared_ptr<standin::Clock::time_point> time;
};

namespace standin {

using namespace std::chrono_literals;

static bool is_reached(Point point) { return !point.stream || point.stream->finished >= point.count; }
static Point end_of(Stream& stream) { return {&stream, stream.queued}; }

// Returns whether this is the first time that anyone asks for the point.
static bool want(Point point) {
    if (!point.stream || point.stream->wanted >= point.count) return false;
    point.stream->wanted = point.count;
    point.stream->stirred.notify_one();
    return true;
}

void wait_for(Lock& lock, Point point) {
    want(point);
    driver.progress.wait(lock, [&] { return is_reached(point); });
}

// The first query never finds the work done. Later ones give it the processor for a moment.
void poll(Lock& lock, Point point) {
    if (!want(point)) driver.progress.wait_for(lock, 1ms, [&] { return is_reached(point); });
    if (point.stream) check_healthy(*point.stream->context);
    if (!is_reached(point)) throw CUDA_ERROR_NOT_READY;
}

// The newest stream goes first, against the order in which a program is likely to fill them.
void drain(Lock& lock, Context& context) {
    for (std::vector<Stream*> left = context.streams; !left.empty(); left.pop_back()) {
        wait_for(lock, end_of(*left.back()));
    }
}

static void run_next(Lock& lock, Stream& stream) {
    Work work = std::move(stream.queue.front());
    stream.queue.pop_front();
    for (Point point : work.after) wait_for(lock, point);
    lock.unlock();
    for (auto pause = 20us; work.step && !stream.context->sticky && !work.step();) {
        std::this_thread::sleep_for(pause);
        if (pause < 2ms) pause *= 2;
    }
    work.step = nullptr;
    lock.lock();
    stream.finished++;
    driver.progress.notify_all();
}

static void run_stream(Stream* stream) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    const std::chrono::milliseconds deferral(setting("STANDIN_DEFER_MS", 200));
    Lock lock(driver.mutex);
    while (!stream->queue.empty() || !stream->is_gone()) {
        if (stream->queue.empty()) {
            stream->stirred.wait(lock);
            continue;
        }
        auto due = stream->queue.front().queued_at + deferral;
        if (stream->finished < stream->wanted || Clock::now() >= due) {
            run_next(lock, *stream);
        } else {
            stream->stirred.wait_until(lock, due);
        }
    }
}

// The legacy default stream and the blocking streams wait for each other.
Point push(Stream& stream, std::function<bool()> step, std::vector<Point> after) {
    Stream* legacy = stream.context->legacy_stream;
    for (Stream* other : stream.context->streams) {
        bool is_ordered = &stream == legacy ? other->is_blocking : other == legacy && stream.is_blocking;
        if (is_ordered && other != &stream) after.push_back(end_of(*other));
    }
    if (stream.queue.empty()) stream.stirred.notify_one();
    stream.queue.push_back({std::move(step), std::move(after), Clock::now()});
    stream.queued++;
    if (!stream.has_thread) std::thread(run_stream, &stream).detach();
    stream.has_thread = true;
    return end_of(stream);
}

static Stream* create_stream(Context& context, bool is_blocking) {
    std::erase_if(context.streams, [](Stream* old) { return old->is_gone() && is_reached(end_of(*old)); });
    Stream* stream = context.streams.emplace_back(new Stream(&context));
    stream->is_blocking = is_blocking;
    return stream;
}

Stream& stream_of(CUstream handle) {
    if (handle == CU_STREAM_PER_THREAD) violation("the stand-in lacks per-thread default streams");
    if (!handle || handle == CU_STREAM_LEGACY) {
        Context& context = current();
        if (!context.legacy_stream) context.legacy_stream = create_stream(context, true);
        return *context.legacy_stream;
    }
    if (handle->is_gone()) violation("%s: the stream has been destroyed", entry_point);
    return *handle;
}

Stream& current_stream(CUstream handle) {
    Context& context = current();
    Stream& stream = stream_of(handle);
    if (stream.context != &context) {
        violation("%s: wrong device: the stream is of device %d, and the current context of device %d",
                  entry_point, stream.context->ordinal, context.ordinal);
    }
    return stream;
}

int device_of(CUstream handle) {
    Lock lock(driver.mutex);
    if (handle && handle != CU_STREAM_LEGACY) return stream_of(handle).context->physical;
    return current_device();
}

CUresult enqueue(CUstream handle, std::function<bool()> step) {
    SERVE(Stream& stream = stream_of(handle); check_healthy(*stream.context); push(stream, std::move(step)));
}

void hasten(CUstream handle) {
    serve(__func__, [&](Lock&) { want(end_of(stream_of(handle))); });
}

static CUevent_st& event_of(CUevent event) {
    if (!event) throw CUDA_ERROR_INVALID_HANDLE;
    if (event->is_gone()) violation("%s: the event has been destroyed", entry_point);
    check_healthy(*event->context);
    return *event;
}

static void record(CUevent_st& event, Stream& stream) {
    if (event.context != stream.context) {
        violation("cuEventRecord: wrong device: the event is of device %d, and the stream of device %d",
                  event.context->ordinal, stream.context->ordinal);
    }
    event.time = std::make_shared<Clock::time_point>();
    event.point = push(stream, [time = event.time] { return *time = Clock::now(), true; });
}

static float milliseconds_between(CUevent_st& start, CUevent_st& end) {
    for (CUevent_st* event : {&start, &end}) {
        if (!event->is_timed || !event->time) throw CUDA_ERROR_INVALID_HANDLE;
        if (!is_reached(event->point)) throw CUDA_ERROR_NOT_READY;
    }
    return std::chrono::duration<float, std::milli>(*end.time - *start.time).count();
}

// What the host waits for when it asks for `point`.
static Point host_wait(Point point) { return is_sabotaged("no-host-wait") ? Point{} : point; }

static void synchronize(Lock& lock, Point point) {
    wait_for(lock, point);
    if (point.stream) check_healthy(*point.stream->context);
}

}  // namespace standin

using namespace standin;

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
    if (flags & ~CU_STREAM_NON_BLOCKING) return CUDA_ERROR_INVALID_VALUE;
    SERVE(*stream = create_stream(current(), !flags));
}

CUresult cuStreamCreateWithPriority(CUstream* stream, unsigned flags, int priority) {
    return cuStreamCreate(stream, flags);
}

CUresult cuStreamDestroy(CUstream handle) {
    if (!handle) return CUDA_ERROR_INVALID_HANDLE;
    SERVE(stream_of(handle).is_destroyed = true; handle->stirred.notify_one(); check_healthy(*handle->context));
}

CUresult cuStreamQuery(CUstream stream) { SERVE(poll(lock, host_wait(end_of(stream_of(stream))))); }

CUresult cuStreamSynchronize(CUstream stream) {
    SERVE(synchronize(lock, host_wait(end_of(stream_of(stream)))));
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
    if (flags) return CUDA_ERROR_INVALID_VALUE;
    if (is_sabotaged("no-stream-wait")) return CUDA_SUCCESS;
    SERVE(push(stream_of(stream), nullptr, {event_of(event).point}));
}

CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void* data) {
    SERVE(push(current_stream(stream), [=] { return function(data), true; }));
}

CUresult cuEventCreate(CUevent* event, unsigned flags) {
    SERVE(*event = new CUevent_st(&current()); (*event)->is_timed = !(flags & CU_EVENT_DISABLE_TIMING));
}

CUresult cuEventDestroy(CUevent event) { SERVE(event_of(event).is_destroyed = true; event->time.reset()); }

CUresult cuEventRecord(CUevent event, CUstream stream) { SERVE(record(event_of(event), stream_of(stream))); }

CUresult cuEventQuery(CUevent event) { SERVE(poll(lock, host_wait(event_of(event).point))); }

CUresult cuEventSynchronize(CUevent event) { SERVE(synchronize(lock, host_wait(event_of(event).point))); }

CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
    SERVE(*milliseconds = milliseconds_between(event_of(start), event_of(end)));
}

// The driver keeps the name from before CUDA 12.8 too.
#undef cuEventElapsedTime
extern "C" CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
    return cuEventElapsedTime_v2(milliseconds, start, end);
}
