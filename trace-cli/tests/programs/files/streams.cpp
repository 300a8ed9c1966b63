// Writes and reads files through C++'s streams.
#include <fstream>
#include <string>
#include <vector>

int main() {
    {
        std::ofstream text("text");
        for (int line = 0; line < 20000; line++) text << "line " << line << '\n';
        std::ofstream binary("binary", std::ios::binary);
        std::vector<char> block(300000);
        binary << "head";
        binary.write(block.data(), static_cast<std::streamsize>(block.size()));
    }
    std::ifstream text("text");
    int lines = 0;
    for (std::string line; std::getline(text, line);) lines++;
    return lines == 20000 ? 0 : 1;
}
