// A stand-in "cubin" is already whole, so linking only checks what it is given, and in which order.
#include <unistd.h>

#include <cstring>
#include <string>

#define NVJITLINK_NO_INLINE
#include <nvJitLink.h>

struct nvJitLink {
    std::string cubin, log;
    bool has_library = false, is_complete = false;
};

static nvJitLinkResult refuse(nvJitLinkHandle link, const std::string& why) {
    link->log += "error: " + why + "\n";
    return NVJITLINK_ERROR_INVALID_INPUT;
}

extern "C" {

nvJitLinkResult nvJitLinkVersion(unsigned* major, unsigned* minor) {
    *major = 13;
    *minor = 0;
    return NVJITLINK_SUCCESS;
}

nvJitLinkResult nvJitLinkCreate(nvJitLinkHandle* link, uint32_t count, const char** options) {
    *link = new nvJitLink;
    const bool has_architecture = count == 1 && std::string(options[0]).starts_with("-arch=sm_");
    return has_architecture ? NVJITLINK_SUCCESS : NVJITLINK_ERROR_MISSING_ARCH;
}

nvJitLinkResult nvJitLinkDestroy(nvJitLinkHandle* link) {
    delete *link;
    *link = nullptr;
    return NVJITLINK_SUCCESS;
}

nvJitLinkResult nvJitLinkAddData(nvJitLinkHandle link, nvJitLinkInputType type, const void* data, size_t bytes,
                                 const char* name) {
    if (type != NVJITLINK_INPUT_CUBIN || !link->cubin.empty()) return refuse(link, "the stand-in takes one cubin");
    link->cubin.assign(static_cast<const char*>(data), bytes);
    return NVJITLINK_SUCCESS;
}

nvJitLinkResult nvJitLinkAddFile(nvJitLinkHandle link, nvJitLinkInputType type, const char* path) {
    if (type != NVJITLINK_INPUT_LIBRARY || access(path, R_OK)) return refuse(link, std::string("no library ") + path);
    link->has_library = true;
    return NVJITLINK_SUCCESS;
}

nvJitLinkResult nvJitLinkComplete(nvJitLinkHandle link) {
    link->is_complete = link->has_library && !link->cubin.empty();
    return link->is_complete ? NVJITLINK_SUCCESS : refuse(link, "undefined reference to 'nvshmemi_device_state_d'");
}

nvJitLinkResult nvJitLinkGetLinkedCubinSize(nvJitLinkHandle link, size_t* bytes) {
    *bytes = link->cubin.size();
    return link->is_complete ? NVJITLINK_SUCCESS : NVJITLINK_ERROR_INVALID_INPUT;
}

nvJitLinkResult nvJitLinkGetLinkedCubin(nvJitLinkHandle link, void* cubin) {
    std::memcpy(cubin, link->cubin.data(), link->cubin.size());
    return link->is_complete ? NVJITLINK_SUCCESS : NVJITLINK_ERROR_INVALID_INPUT;
}

nvJitLinkResult nvJitLinkGetErrorLogSize(nvJitLinkHandle link, size_t* bytes) {
    *bytes = link->log.size() + 1;
    return NVJITLINK_SUCCESS;
}

nvJitLinkResult nvJitLinkGetErrorLog(nvJitLinkHandle link, char* log) {
    std::strcpy(log, link->log.c_str());
    return NVJITLINK_SUCCESS;
}

}  // extern "C"
