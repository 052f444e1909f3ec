// Builds a program with g++, once for all processes and runs, and words its errors as NVRTC does.
#include <dlfcn.h>
#include <fcntl.h>
#include <ftw.h>
#include <spawn.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "compiler.h"
#include "image.h"
#include "standin.h"

namespace standin {

using Words = std::vector<std::string>;

// The folder that holds `lib`, `device` and `cache`.
static std::string home() {
    Dl_info self;
    dladdr((void*)home, &self);
    std::string path = self.dli_fname;
    return path.substr(0, path.rfind('/')) + "/..";
}

static std::string read_file(const std::string& path) {
    std::string text;
    int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
    char chunk[1 << 16];
    for (ssize_t count; (count = read(file, chunk, sizeof chunk)) > 0;) text.append(chunk, count);
    if (file >= 0) close(file);
    return text;
}

static void write_file(const std::string& path, const std::string& text) {
    int file = open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    if (write(file, text.data(), text.size()) != std::ssize(text)) violation("cannot write %s", path.c_str());
    close(file);
}

struct Scratch {
    std::string path = home() + "/cache/build-XXXXXX";

    Scratch() {
        mkdir((home() + "/cache").c_str(), 0755);
        if (!mkdtemp(path.data())) violation("cannot make %s", path.c_str());
    }

    ~Scratch() {
        auto erase = [](const char* path, const struct stat*, int, FTW*) { return remove(path); };
        nftw(path.c_str(), erase, 4, FTW_DEPTH | FTW_PHYS);
    }
};

// `file:3:7: error: text` becomes `file(3): error: text`, and g++'s own remarks are dropped.
static std::string reworded(const std::string& log, const std::string& program) {
    std::string text;
    int errors = 0;
    for (size_t at = 0, end; (end = log.find('\n', at)) != log.npos; at = end + 1) {
        std::string line = log.substr(at, end - at);
        size_t kind = std::min(line.find(": error: "), line.find(": fatal error: "));
        if (kind == line.npos) continue;
        size_t colon = line.rfind(':', kind - 1);
        std::string message = line.substr(line.find("error: ", kind) + 7);
        if (size_t missing = message.find(": No such file"); missing != message.npos) {
            message = "catastrophic error: cannot open source file \"" + message.substr(0, missing) + "\"";
        } else {
            message = "error: " + message;
        }
        if (colon < kind) line = line.substr(0, colon) + "(" + line.substr(colon + 1, kind - colon - 1) + ")";
        text += (colon < kind ? line : program) + ": " + message + "\n\n";
        errors++;
    }
    if (!errors) return log;
    return text + std::to_string(errors) + (errors > 1 ? " errors" : " error") +
           " detected in the compilation of \"" + program + "\".\n";
}

static bool run_compiler(_nvrtcProgram& program, const Scratch& scratch, Words words) {
    words.insert(words.begin(), {"g++", "-std=c++17", "-w", "-fdiagnostics-plain-output", "-fno-show-column"});
    std::vector<char*> arguments;
    for (std::string& word : words) arguments.push_back(word.data());
    arguments.push_back(nullptr);
    std::string log = scratch.path + "/log", path = std::string("PATH=") + (getenv("PATH") ?: "/usr/bin");
    char* environment[] = {path.data(), nullptr};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0644);
    // In a group of its own, since Ctrl-C does not fail a compilation by the real library.
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    pid_t child;
    if (posix_spawnp(&child, "g++", &actions, &attributes, arguments.data(), environment)) {
        violation("the stand-in NVRTC cannot run g++");
    }
    posix_spawn_file_actions_destroy(&actions);
    int status = -1;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR) {}
    if (status) program.log = reworded(read_file(log), program.name);
    return !status;
}

static std::string whole_source(const _nvrtcProgram& program) {
    std::string source = "#line 1 \"" + program.name + "\"\n" + program.source + "\n#line 1 \"__nv_name_map\"\n";
    for (auto& [expression, lowered] : program.lowered) {
        source += "static ::standin::Registration standin" + lowered + "(" + expression + ", \"" + lowered + "\");\n";
    }
    return source;
}

// Unoptimized code compiles fastest, and the tests' tensors are small.
static bool compile(_nvrtcProgram& program, const Scratch& scratch, const std::string& source) {
    std::string input = scratch.path + "/host.ii";
    write_file(input, rewrite(source));
    return run_compiler(program, scratch,
                        {"-O0", "-pipe", "-fPIC", "-shared", "-nostdlib", "-fwrapv", "-fno-exceptions", "-fno-rtti",
                         "-fno-threadsafe-statics", "-fno-gnu-unique", "-fno-asynchronous-unwind-tables",
                         "-ffp-contract=off", "-fno-builtin", "-fsanitize=kernel-address,integer-divide-by-zero",
                         "--param=asan-instrumentation-with-call-threshold=0", "--param=asan-stack=0",
                         "--param=asan-globals=0", "-Wl,-Bsymbolic,--no-as-needed", input, "-lgcc",
                         home() + "/lib/libcuda.so.1", "-o", scratch.path + "/library"});
}

bool build(_nvrtcProgram& program, const Words& flags) {
    Scratch scratch;
    std::string input = scratch.path + "/source", output = scratch.path + "/preprocessed";
    write_file(input, whole_source(program));
    for (auto& [name, text] : program.headers) write_file(scratch.path + "/" + name, text);
    Words words = {"-E", "-nostdinc", "-I" + scratch.path, "-I" + home() + "/device", "-include", "prelude.h"};
    words.insert(words.end(), flags.begin(), flags.end());
    words.insert(words.end(), {"-x", "c++", input, "-o", output});
    // The real log, if there is one, replaces that of g++.
    if (!run_compiler(program, scratch, words)) return real_nvrtc_accepts(program), false;

    std::string source = read_file(output);
    for (size_t at; (at = source.find(scratch.path)) != source.npos;) source.erase(at, scratch.path.size());
    std::string cached = home() + "/cache/" + std::to_string(std::hash<std::string>{}(source));
    int lock = open((cached + ".lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0644);
    while (flock(lock, LOCK_EX) && errno == EINTR) {}
    if (access(cached.c_str(), R_OK) && real_nvrtc_accepts(program) && compile(program, scratch, source)) {
        rename((scratch.path + "/library").c_str(), cached.c_str());
    }
    close(lock);
    program.library = read_file(cached);
    return !program.library.empty();
}

}  // namespace standin
