// The part of CUDA's syntax that macros cannot turn into C++.
#include <cctype>
#include <utility>

#include "compiler.h"

namespace standin {

// A word, a literal, a line of the preprocessor's or a sign, with the space that follows it.
struct Token {
    std::string text, space;
};

static std::vector<Token> tokenize(const std::string& source) {
    std::vector<Token> tokens(1);
    auto is_word = [&](size_t at) { return isalnum((unsigned char)source[at]) || source[at] == '_'; };
    for (size_t at = 0, end; at < source.size(); at = end) {
        char first = source[at];
        end = at + 1;
        if (first == '#') end = std::min(source.find('\n', at), source.size());
        if (isspace((unsigned char)first) || first == '#') {
            tokens.back().space.append(source, at, end - at);
            continue;
        }
        if (first == '"' || first == '\'') {
            while (end < source.size() && source[end] != first) end += source[end] == '\\' ? 2 : 1;
            end++;
        } else if (is_word(at)) {
            while (is_word(end) || (isdigit(first) && source[end] == '\'')) end++;
        }
        tokens.push_back({source.substr(at, end - at), ""});
    }
    return tokens;
}

class Rewriter {
public:
    explicit Rewriter(const std::string& source) : tokens(tokenize(source)) {}

    std::string run() {
        int depth = 0;
        for (size_t at = 0; at < tokens.size(); at++) {
            depth += is(at, "{") - is(at, "}");
            if (is(at, "__global__")) kernel(at);
            if (is(at, "__shared__")) shared(at, depth);
            if ((is(at, "asm") || is(at, "__asm__")) && depth) assembly(at);
        }
        std::string source;
        for (Token& token : tokens) source += token.text + token.space;
        return source;
    }

private:
    std::vector<Token> tokens;

    bool is(size_t at, const char* text) const { return at < tokens.size() && tokens[at].text == text; }

    size_t statement_start(size_t at) const {
        while (at && !is(at - 1, ";") && !is(at - 1, "{") && !is(at - 1, "}")) at--;
        return at;
    }

    size_t closing(size_t at, const char* open, const char* close) const {
        for (int depth = 0; at < tokens.size(); at++) {
            if (!(depth += is(at, open) - is(at, close))) break;
        }
        return at;
    }

    std::string take(size_t first, size_t last) {
        std::string text;
        for (; first <= last && first < tokens.size(); first++) text += std::exchange(tokens[first].text, "") + " ";
        return text;
    }

    // A template is registered only by a name expression.
    void kernel(size_t marker) {
        tokens[marker].text = "";
        std::string name, bounds;
        bool is_template = false;
        size_t at = statement_start(marker);
        for (; at < tokens.size() && !is(at, "{") && !is(at, ";"); at++) {
            is_template |= is(at, "template");
            if (!is(at, "(")) continue;
            size_t end = closing(at, "(", ")");
            if (is(at - 1, "__launch_bounds__")) {
                bounds = ", " + take(at + 1, end - 1);
                take(at - 1, end);
            } else if (name.empty() && !is(at - 1, "__attribute__")) {
                name = tokens[at - 1].text;
            }
            at = end;
        }
        size_t end = closing(at, "{", "}");
        if (is_template || name.empty() || !is(at, "{") || end >= tokens.size()) return;
        tokens[end].space.insert(0, " static ::standin::Registration standin_kernel_" + std::to_string(end) + "(" +
                                        name + ", \"" + name + "\"" + bounds + ");");
    }

    // A stream's thread runs one block at a time, so what is the thread's is the block's.
    void shared(size_t marker, int depth) {
        tokens[marker].text = "thread_local";
        size_t at = statement_start(marker), keyword = 0;
        for (; at < tokens.size() && !is(at, ";") && !is(at, "["); at++) {
            if (is(at, "extern")) keyword = at;
        }
        if (!keyword || !is(at + 1, "]")) return;
        if (depth == 0) {
            tokens[marker].text = "";
            tokens[keyword].text = "extern __thread";
            tokens[at + 1].text = "] __asm__(\"standin_dynamic_shared\")";
            return;
        }
        tokens[keyword].text = tokens[marker].text = tokens[at + 1].text = "";
        tokens[at - 1].text.insert(0, "*");
        tokens[at].text = " = ::standin::DynamicShared{}";
    }

    // One instruction of inline PTX becomes a call: `cvt.f32.f16` of `standin::ptx::cvt_f32_f16`.
    void assembly(size_t keyword) {
        size_t open = keyword + 1 + (is(keyword + 1, "volatile") || is(keyword + 1, "__volatile__"));
        size_t end = closing(open, "(", ")");
        if (end >= tokens.size() || is(open + 1, "\"\"")) return;
        std::string name = tokens[open + 1].text, output, inputs;
        name = name.substr(1, name.find_first_of(" ;\"", 1) - 1);
        for (char& letter : name) letter = letter == '.' ? '_' : letter;
        for (size_t at = open + 2; at < end; at++) {
            if (!is(at, "(")) continue;
            size_t last = closing(at, "(", ")");
            if (tokens[at - 1].text.starts_with("\"=")) {
                output = take(at, last) + "= ";
            } else {
                inputs += (inputs.empty() ? "" : ", ") + take(at, last);
            }
        }
        take(keyword, end);
        tokens[keyword].text = output + "::standin::ptx::" + name + "(" + inputs + ")";
    }
};

std::string rewrite(const std::string& source) { return Rewriter(source).run(); }

}  // namespace standin
