// Violations, notes, error codes and settings.
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cstdarg>
#include <cstdio>

#include "driver.h"

namespace standin {

static void log_line(const std::string& prefix, const char* format, va_list arguments) {
    char text[2048];
    vsnprintf(text, sizeof text, format, arguments);
    const char* path = getenv("STANDIN_LOG");
    int file = path ? open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0644) : -1;
    dprintf(file < 0 ? STDERR_FILENO : file, "stand-in %s%s\n", prefix.c_str(), text);
    if (file >= 0) close(file);
}

#define LOG_LINE(prefix)                 \
    va_list arguments;                   \
    va_start(arguments, format);         \
    log_line(prefix, format, arguments); \
    va_end(arguments)

void violation(const char* format, ...) {
    LOG_LINE("violation: ");
    rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);
    abort();
}

void note(const char* format, ...) { LOG_LINE("note: "); }

void refuse(CUresult code, const char* format, ...) {
    LOG_LINE(std::string("note: ") + entry_point + ": ");
    throw code;
}

CUresult serve(const char* name, const std::function<void(Lock&)>& body) {
    entry_point = name;
    Lock lock(driver.mutex);
    if (!driver.is_initialized) return CUDA_ERROR_NOT_INITIALIZED;
    try {
        body(lock);
        return CUDA_SUCCESS;
    } catch (CUresult code) {
        return code;
    }
}

long setting(const char* name, long otherwise) {
    const char* text = getenv(name);
    return text && *text ? atol(text) : otherwise;
}

bool is_sabotaged(const char* mistake) {
    static const char* asked = getenv("STANDIN_SABOTAGE");
    return asked && !strcmp(asked, mistake);
}

struct ErrorText {
    CUresult code;
    const char *name, *description;
};

#define ERROR_TEXT(name, description) {CUDA_##name, "CUDA_" #name, description}
static const ErrorText error_texts[] = {
    ERROR_TEXT(SUCCESS, "no error"),
    ERROR_TEXT(ERROR_INVALID_VALUE, "invalid argument"),
    ERROR_TEXT(ERROR_OUT_OF_MEMORY, "out of memory"),
    ERROR_TEXT(ERROR_NOT_INITIALIZED, "initialization error"),
    ERROR_TEXT(ERROR_NO_DEVICE, "no CUDA-capable device is detected"),
    ERROR_TEXT(ERROR_INVALID_DEVICE, "invalid device ordinal"),
    ERROR_TEXT(ERROR_INVALID_IMAGE, "device kernel image is invalid"),
    ERROR_TEXT(ERROR_INVALID_CONTEXT, "invalid device context"),
    ERROR_TEXT(ERROR_PEER_ACCESS_UNSUPPORTED, "peer access is not supported between these two devices"),
    ERROR_TEXT(ERROR_INVALID_HANDLE, "invalid resource handle"),
    ERROR_TEXT(ERROR_NOT_FOUND, "named symbol not found"),
    ERROR_TEXT(ERROR_NOT_READY, "device not ready"),
    ERROR_TEXT(ERROR_ILLEGAL_ADDRESS, "an illegal memory access was encountered"),
    ERROR_TEXT(ERROR_PEER_ACCESS_ALREADY_ENABLED, "peer access is already enabled"),
    ERROR_TEXT(ERROR_ASSERT, "device-side assert triggered"),
    ERROR_TEXT(ERROR_MISALIGNED_ADDRESS, "misaligned address"),
    ERROR_TEXT(ERROR_LAUNCH_FAILED, "unspecified launch failure"),
    ERROR_TEXT(ERROR_NOT_SUPPORTED, "operation not supported"),
};

static CUresult error_text(CUresult code, const char* ErrorText::*field, const char** text) {
    *text = nullptr;
    for (const ErrorText& known : error_texts) {
        if (known.code == code) *text = known.*field;
    }
    return *text ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

}  // namespace standin

using namespace standin;

CUresult cuGetErrorName(CUresult code, const char** text) {
    return error_text(code, &ErrorText::name, text);
}

CUresult cuGetErrorString(CUresult code, const char** text) {
    return error_text(code, &ErrorText::description, text);
}
