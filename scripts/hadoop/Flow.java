import java.io.DataInput;
import java.io.DataOutput;
import java.io.IOException;
import org.apache.hadoop.conf.Configured;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.io.Writable;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.Reducer;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.util.Tool;
import org.apache.hadoop.util.ToolRunner;

/** The flow job in Java, with a combiner and reused objects: a peer for scripts/bench. */
public class Flow extends Configured implements Tool {
    public static class Traffic implements Writable {
        long up;
        long down;

        @Override
        public void write(DataOutput out) throws IOException {
            out.writeLong(up);
            out.writeLong(down);
        }

        @Override
        public void readFields(DataInput in) throws IOException {
            up = in.readLong();
            down = in.readLong();
        }

        @Override
        public String toString() {
            return up + "\t" + down + "\t" + (up + down);
        }
    }

    public static class Parse extends Mapper<LongWritable, Text, Text, Traffic> {
        private final Text phone = new Text();
        private final Traffic traffic = new Traffic();

        @Override
        protected void map(LongWritable offset, Text line, Context context)
                throws IOException, InterruptedException {
            String[] fields = line.toString().split("\t");
            phone.set(fields[1]);
            traffic.up = Long.parseLong(fields[fields.length - 3]);
            traffic.down = Long.parseLong(fields[fields.length - 2]);
            context.write(phone, traffic);
        }
    }

    public static class Sum extends Reducer<Text, Traffic, Text, Traffic> {
        private final Traffic sum = new Traffic();

        @Override
        protected void reduce(Text phone, Iterable<Traffic> parts, Context context)
                throws IOException, InterruptedException {
            sum.up = 0;
            sum.down = 0;
            for (Traffic part : parts) {
                sum.up += part.up;
                sum.down += part.down;
            }
            context.write(phone, sum);
        }
    }

    @Override
    public int run(String[] inputAndOutput) throws Exception {
        Job job = Job.getInstance(getConf(), "flow");
        job.setMapperClass(Parse.class);
        job.setCombinerClass(Sum.class);
        job.setReducerClass(Sum.class);
        job.setOutputKeyClass(Text.class);
        job.setOutputValueClass(Traffic.class);
        FileInputFormat.addInputPath(job, new Path(inputAndOutput[0]));
        FileOutputFormat.setOutputPath(job, new Path(inputAndOutput[1]));
        return job.waitForCompletion(true) ? 0 : 1;
    }

    public static void main(String[] args) throws Exception {
        System.exit(ToolRunner.run(new Flow(), args));
    }
}
