// Passes the types of C++'s library to functions that do nothing else.
#include <array>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#define PROBED extern "C" __attribute__((noinline))
#define USE(x) ({ asm volatile("" : : "r"(&x) : "memory"); })

namespace work {
struct Named {
	std::string name;
};
}
struct Job : work::Named {
	int id;
	std::vector<int> steps;
};

PROBED void texts(std::string small, int after, const std::string &large, std::string_view view)
{
	USE(small), USE(after), USE(large), USE(view);
}

PROBED void vectors(const std::vector<int> &numbers, const std::vector<std::string> &words,
		    const std::vector<long> &none, const std::vector<Job> &jobs,
		    const std::vector<bool> &bits, const std::vector<std::string> &many)
{
	USE(numbers), USE(words), USE(none), USE(jobs), USE(bits), USE(many);
}

PROBED void optionals(std::optional<int> some, std::optional<int> none,
		      const std::optional<std::string> &text)
{
	USE(some), USE(none), USE(text);
}

PROBED void pointers(const std::unique_ptr<Job> &unique, std::shared_ptr<Job> shared,
		     const std::unique_ptr<Job> &empty, const std::weak_ptr<Job> &weak)
{
	USE(unique), USE(shared), USE(empty), USE(weak);
}

struct Tree {
	int id;
	std::vector<Tree> below;
};

PROBED void others(const std::array<std::string, 2> &pair, std::span<const int> span,
		   const Tree &tree, const std::unique_ptr<int, void (*)(int *)> &custom,
		   const std::string &binary)
{
	USE(pair), USE(span), USE(tree), USE(custom), USE(binary);
}

int main(int one, char **)
{
	std::string large = "a text that is too long to lie inside the object";
	Job job{ { "build" }, 7, { 1, 2 } };
	auto shared = std::make_shared<Job>(job);

	texts("short", one + 2, large, std::string_view(large).substr(2, 4 * one));
	texts("", one, large, std::string_view());
	vectors({ 10, -20, 30 }, { "one", large }, {}, { job }, { true, false },
		std::vector<std::string>(40, "x"));
	optionals(one + 4, one > 1 ? std::optional<int>(one) : std::nullopt, "here");
	pointers(std::make_unique<Job>(job), shared, nullptr, shared);
	others({ "left", "right" }, job.steps, { 1, { { 2, { { 3, { { 4, { { 5, {} } } } } } } } } },
	       { &job.id, [](int *) {} }, std::string("ab\0cd", 5));
}
